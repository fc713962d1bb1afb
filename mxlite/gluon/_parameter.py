"""The arrays of a block."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import autograd, initializer, symbol
from .. import ndarray as nd
from .._arguments import extents
from ..base import MXAssertionError, MXNetError, MXValueError
from ..context import Context, cpu, current_context
from ..ndarray import NDArray
from ..ndarray.ndarray import check_dense
from . import _caching
from .utils import shape_is_known

Contexts = Context | Sequence[Context] | None

_GPU = Context.devstr2type["gpu"]
_UNIFORM = initializer.Uniform()


class DeferredInitializationError(MXNetError):
    """A parameter was read before the first call of its block had settled its shape."""


def _as_list(ctx: Contexts) -> list[Context]:
    if ctx is None:
        return [current_context()]
    return [ctx] if isinstance(ctx, Context) else list(ctx)


class Parameter:
    """An array of a block, and its gradient, with a copy in each context.

    An extent of 0 in `shape` is unknown. With `allow_deferred_init`, initialization then waits for
    the first call of the block. `grad_req` is "write", "add" or "null".
    """

    _stype = _grad_stype = "default"
    _trainer = None  # subclasses that wrap another parameter copy this, and the arrays, from it

    def __init__(
        self,
        name: str,
        grad_req: str = "write",
        shape: Any = None,
        dtype: Any = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        check_dense(stype)
        check_dense(grad_stype)
        self.name, self.init = name, init
        self.lr_mult, self.wd_mult = lr_mult, wd_mult
        self._shape = None if shape is None else extents(shape)
        self._dtype = dtype
        self._allow_deferred_init = allow_deferred_init
        self._differentiable = differentiable
        self._data: list[NDArray] | None = None
        self._grad: list[NDArray] | None = None
        self._ctx_list: list[Context] = []
        self._ctx_map: dict[int, int] = {}  # in those lists, by device id
        self._deferred_init: tuple[Any, ...] = ()
        self._var: tuple[Any, symbol.Symbol] | None = None
        self._dependents = _caching.Dependents()
        self._grad_req = "null"
        self.grad_req = grad_req

    def __repr__(self) -> str:
        return f"Parameter {self.name} (shape={self.shape}, dtype={self.dtype})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._grad is not None:  # a copy of an array is not a variable
            autograd.mark_variables(self._data, self._grad, self._grad_req)

    # ---- Settings ----

    @property
    def grad_req(self) -> str:
        return self._grad_req

    @grad_req.setter
    def grad_req(self, req: str) -> None:
        if req not in ("write", "add", "null"):
            raise MXAssertionError(f"grad_req must be write, add or null, not {req!r}")
        if self._differentiable and req != self._grad_req:
            self._grad_req = req
            if self._data is not None:
                self._hold([x.detach() for x in self._data] if req == "null" else self._data)

    @property
    def dtype(self) -> Any:
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self.cast(dtype)

    @property
    def shape(self) -> Any:
        """Setting it can only fill in what is unknown."""
        return self._shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._shape = self._merged_shape(shape)

    def _merged_shape(self, shape: Any) -> tuple[int, ...]:
        shape = extents(shape)
        if not self._shape:
            return shape
        pairs = list(zip(self._shape, shape, strict=False))
        if len(shape) != len(self._shape) or any(min(a, b) > 0 and a != b for a, b in pairs):
            raise MXAssertionError(f"{self.name} has the shape {self._shape}, not {shape}")
        return tuple(map(max, pairs))

    def var(self) -> symbol.Symbol:
        """The variable that stands for this parameter in graphs."""
        identity = self.name, self.dtype
        if self._var is None or self._var[0] != identity:
            settings = {"lr_mult": self.lr_mult, "wd_mult": self.wd_mult, **self._init_attr()}
            self._var = (
                identity,
                symbol.var(self.name, None, self.shape, dtype=self.dtype, **settings),
            )
        return self._var[1]

    def _init_attr(self) -> dict[str, Any]:
        is_describable = isinstance(self.init, (str, initializer.Initializer))
        return {"init": self.init} if is_describable else {}

    # ---- Giving it values ----

    def initialize(
        self,
        init: Any = None,
        ctx: Contexts = None,
        default_init: Any = _UNIFORM,
        force_reinit: bool = False,
    ) -> None:
        """Make the arrays with `init`, or else `self.init`, or else `default_init`."""
        if self._data is not None and not force_reinit:
            message = f"{self.name} is initialized already; pass force_reinit=True to do it again"
            warnings.warn(message, stacklevel=2)
            return
        init = self.init if init is None else init
        if shape_is_known(self.shape):
            self._fill(init, _as_list(ctx), default_init)
        elif self._allow_deferred_init:
            self._deferred_init = init, _as_list(ctx), default_init
        else:
            raise MXValueError(f"{self.name} cannot be initialized with the shape {self.shape}")

    def _finish_deferred_init(self) -> None:
        if not self._deferred_init:
            return
        if not shape_is_known(self.shape):
            raise MXValueError(
                f"the shape of {self.name}, so far {self.shape}, does not follow from the inputs; "
                f"give its layer in_units, in_channels or the like"
            )
        self._fill(*self._deferred_init)

    def _fill(self, init: Any, contexts: list[Context], default_init: Any) -> None:
        values = nd.zeros(self.shape, cpu(), self.dtype)
        chosen = default_init if init is None else init
        desc = initializer.InitDesc(self.name, {"__init__": chosen})
        with autograd.pause():
            if callable(chosen) and not isinstance(chosen, initializer.Initializer):
                chosen(initializer.InitDesc(self.name), values)  # such as Mixed or Load
            elif isinstance(default_init, (str, initializer.Initializer)):
                initializer.create(default_init)(desc, values)
            else:
                _UNIFORM(desc, values)
        self._place(values, contexts)

    def _place(self, values: NDArray, contexts: list[Context]) -> None:
        """Take over `values`, which nothing else may be using."""
        if not contexts:
            raise MXValueError(f"{self.name} needs at least one context")
        arrays = [values.as_in_context(contexts[0]), *map(values.copyto, contexts[1:])]
        self._ctx_list = contexts
        self._ctx_map = {ctx.device_id: i for i, ctx in enumerate(contexts)}
        self._hold(arrays)
        self._deferred_init = ()

    def _hold(self, arrays: list[NDArray]) -> None:
        grads = None
        if self._grad_req != "null":
            grads = [nd._internal._dormant_zeros_like(x.detach()) for x in arrays]
            autograd.mark_variables(arrays, grads, self._grad_req)
        self._data, self._grad = arrays, grads
        self._dependents.forget_arrays()

    def set_data(self, data: Any) -> None:
        """Copy `data` into every context."""
        shape = self._merged_shape(data.shape)
        data = data.detach() if isinstance(data, NDArray) else data
        if self._data is None:
            if not self._deferred_init:
                raise MXAssertionError(f"{self.name} must be initialized before its data is set")
            self._place(nd.array(data, cpu(), self.dtype), self.list_ctx())
        else:
            for array in self._data:
                array.detach()[...] = data
        self._shape = shape

    def _check_loadable(
        self, data: NDArray, ctx: Contexts, cast_dtype: bool, dtype_source: str
    ) -> None:
        if cast_dtype and dtype_source not in ("current", "saved"):
            raise MXAssertionError(f"dtype_source must be current or saved, not {dtype_source!r}")
        self._merged_shape(data.shape)
        if not cast_dtype and self.dtype is not None and np.dtype(self.dtype) != data.dtype:
            raise MXAssertionError(
                f"{self.name} is {np.dtype(self.dtype)}, but was saved as {np.dtype(data.dtype)}; "
                f"pass cast_dtype=True to convert"
            )
        is_placed = self._data is not None or self._deferred_init
        if is_placed and ctx is not None and set(_as_list(ctx)) != set(self.list_ctx()):
            raise MXAssertionError(
                f"{self.name} is in {self.list_ctx()}, so cannot load into {ctx}"
            )

    def _load_init(
        self,
        data: NDArray,
        ctx: Contexts,
        cast_dtype: bool = False,
        dtype_source: str = "current",
        may_keep: bool = False,
    ) -> None:
        """Set or initialize from saved values. With `may_keep` they need not be copied."""
        self._check_loadable(data, ctx, cast_dtype, dtype_source)
        if self.dtype is None or (dtype_source == "saved" and np.dtype(self.dtype) != data.dtype):
            self.cast(data.dtype)
        if self._data is not None:
            self.set_data(data)
            return
        contexts = self.list_ctx() if self._deferred_init else _as_list(ctx or cpu())
        self._place(data.detach().astype(self.dtype, copy=not may_keep), contexts)
        self.shape = data.shape

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move to other contexts."""
        if self._data is not None:
            self._place(self._reduce(), _as_list(ctx))
        elif self._deferred_init:
            init, _, default_init = self._deferred_init
            self._deferred_init = init, _as_list(ctx), default_init
        else:
            raise MXValueError(f"{self.name} must be initialized before it can be moved")

    def cast(self, dtype: Any) -> None:
        """Convert the values and the gradients."""
        if self._data is not None:
            arrays = [x.detach().astype(dtype) for x in self._data]
            grads = self._grad or []
            self._hold(arrays)
            for old, new in zip(grads, self._grad or [], strict=True):
                new[...] = old.detach()
        self._dtype = dtype
        self._dependents.forget_graphs()  # variables declare their dtype

    def zero_grad(self) -> None:
        for grad in self._grad or ():
            grad.detach()[...] = 0

    # ---- Reading it ----

    def _check_and_get(self, arrays: list[NDArray] | None, ctx: Any) -> Any:
        """The one of `arrays` that is in a context, or all of them if `ctx` is `list`."""
        if arrays is None:
            if self._deferred_init:
                raise DeferredInitializationError(
                    f"{self.name} gets its shape and values at the first call of its block; call "
                    f"that first, or give its layer in_units, in_channels or the like"
                )
            raise MXNetError(
                f"{self.name} is not initialized; call initialize() or load_parameters() on the "
                f"outermost block"
            )
        if ctx is list:
            return arrays
        if ctx is None:
            if len(arrays) == 1:
                return arrays[0]
            ctx = current_context()
        position = self._ctx_map.get(ctx.device_id)
        if position is None or ctx.device_typeid == _GPU:
            raise MXNetError(f"{self.name} is initialized in {self._ctx_list}, not in {ctx}")
        return arrays[position]

    def data(self, ctx: Context | None = None) -> NDArray:
        """The array in `ctx`, which defaults to the only context or else the current one."""
        return self._check_and_get(self._data, ctx)

    def list_data(self) -> list[NDArray]:
        return self._check_and_get(self._data, list)

    def grad(self, ctx: Context | None = None) -> NDArray:
        """The gradient that belongs to `data(ctx)`."""
        return self._check_and_get(self._grads(), ctx)

    def list_grad(self) -> list[NDArray]:
        return self._check_and_get(self._grads(), list)

    def _grads(self) -> list[NDArray] | None:
        if self._data is not None and self._grad is None:
            raise MXNetError(f"{self.name} has no gradient, as its grad_req is 'null'")
        return self._grad

    def list_ctx(self) -> list[Context]:
        if self._deferred_init:
            return self._deferred_init[1]
        self.list_data()
        return self._ctx_list

    def row_sparse_data(self, row_id: NDArray) -> NDArray:
        raise MXNetError(f"{self.name} is dense; read it with data() or list_data()")

    list_row_sparse_data = row_sparse_data

    def _mean(self) -> NDArray:
        """The mean over the contexts, which may be the parameter's own storage."""
        arrays = [x.detach() for x in self.list_data()]
        if len(arrays) == 1 or np.dtype(self.dtype).kind != "f":
            return arrays[0]
        return nd.add_n(*[x.as_in_context(cpu()) for x in arrays]) / len(arrays)

    def _reduce(self) -> NDArray:
        return self._mean().copyto(cpu())


class Constant(Parameter):
    """A parameter that holds `value` and is never trained."""

    def __init__(self, name: str, value: Any) -> None:
        self.value = value if isinstance(value, NDArray) else nd.array(value)
        shape, dtype = self.value.shape, self.value.dtype
        init = initializer.Constant(self.value)
        super().__init__(name, "null", shape, dtype, init=init, differentiable=False)

    def __repr__(self) -> str:
        return f"Constant {self.name} (shape={self.shape}, dtype={self.dtype})"

    @property
    def grad_req(self) -> str:
        return "null"

    @grad_req.setter
    def grad_req(self, req: str) -> None:
        if req != "null":
            warnings.warn(f"the constant {self.name} keeps the grad_req 'null'", stacklevel=2)

    def _init_attr(self) -> dict[str, Any]:
        return {}  # the values belong in the file of parameters, not in the graph
