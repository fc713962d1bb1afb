"""A Symbol bound to arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from . import autograd
from ._arguments import refuse
from ._monitoring import MonitoredGraph
from .autograd import _READS_LIVE, _RECORDING, _TRAINING, _get_mode, _set_mode
from .base import MXNetError, MXTypeError, MXValueError
from .context import Context
from .ndarray import CachedOp, NDArray, invoke, zeros
from .operator import KeptOperators

if TYPE_CHECKING:
    from .symbol import Symbol
    from .symbol.inference import Inferred

# How the names of operators begin that draw random numbers, run users' code or hold other graphs.
_UNREPEATABLE = (
    *("_random", "_sample", "_shuffle", "_image_random"),
    *("Custom", "_foreach", "_while_loop", "_cond"),
)


class Executor:
    """Runs a graph forward and backward on the arrays that it was bound to.

    It reads them as they are at each call, and `outputs` are overwritten by the next.
    """

    def __init__(
        self,
        symbol: Symbol,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        op: CachedOp | None = None,
    ) -> None:
        if not isinstance(ctx, Context):
            refuse("ctx", "a Context", ctx)
        self._symbol, self._ctx, self._op = symbol, ctx, op or CachedOp(symbol)
        self._arg_names, self._aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.arg_arrays = _in_order(args, self._arg_names, "args")
        self.grad_arrays = _in_order(args_grad or {}, self._arg_names, "args_grad", optional=True)
        self.aux_arrays = _in_order(aux_states or {}, self._aux_names, "aux_states")
        self._grad_req = _requests(grad_req, self._arg_names)

        arguments, states = iter(self._argument_views()), iter(self.aux_arrays)
        is_state = set(self._aux_names).__contains__
        self._inputs = [
            next(states).detach() if is_state(name) else next(arguments)
            for name in symbol.list_inputs()
        ]
        self._has_variables = any(x._is_tracked() for x in self._inputs)
        self._recorded: list[NDArray] | None = None
        self._has_run = False
        self._monitored: MonitoredGraph | None = None
        self._custom_operators = KeptOperators()
        # Outputs whose shapes depend on values only exist after `forward`.
        found = symbol._infer_outputs(self._inputs)
        self._has_fixed_outputs = all(x.has_shape and x.dtype for x in found)
        self.outputs = [zeros(x.shape, ctx, x.dtype) for x in found if self._has_fixed_outputs]

    def _argument_views(self) -> list[NDArray]:
        """Views become the variables, so that the caller's arrays stay as they are.

        Arguments that share an array and its gradient are one variable, whose gradient is the sum.
        """
        views: dict[tuple[int, int], NDArray] = {}
        bound = list(zip(self.arg_arrays, self.grad_arrays, self._grad_req, strict=True))
        for x, gradient, request in bound:
            view = views.setdefault((id(x), id(gradient)), x.detach())
            if gradient is not None and request != "null":
                autograd.mark_variables(view, gradient, request)
        return [views[id(x), id(gradient)] for x, gradient, _ in bound]

    @cached_property
    def arg_dict(self) -> dict[str, NDArray]:
        return _by_name(self._arg_names, self.arg_arrays)

    @cached_property
    def grad_dict(self) -> dict[str, Any]:
        return _by_name(self._arg_names, self.grad_arrays)

    @cached_property
    def aux_dict(self) -> dict[str, NDArray]:
        return _by_name(self._aux_names, self.aux_arrays)

    @property
    def output_dict(self) -> dict[str, NDArray]:
        return _by_name(self._symbol.list_outputs(), self.outputs)

    # ---- Running ----

    @cached_property
    def _prediction_repeats(self) -> bool:
        """Whether running a prediction again gives the same values, and has no effects."""
        return not any(
            node["op"].startswith(_UNREPEATABLE) or node["attrs"].get("mode") == "always"
            for node in self._symbol._graph()["nodes"]
        )

    @cached_property
    def _is_plain(self) -> bool:
        """Whether a prediction needs nothing but the graph, and can go straight into `outputs`."""
        return self._has_fixed_outputs and self._prediction_repeats

    def _run(self, is_train: bool, records: bool) -> list[NDArray]:
        self._recorded = None  # frees the last pass's values first
        op = self._monitored.op if self._monitored else self._op
        # Backward reads the bound arrays as they are by then, so nothing is copied for it.
        reads_live = _set_mode(_READS_LIVE, records)
        try:
            with self._custom_operators, autograd._Modes(records, is_train):
                results = invoke(op, self._inputs)
        finally:
            _set_mode(_READS_LIVE, reads_live)
        results = results if isinstance(results, list) else [results]
        if self._monitored:
            results = self._monitored.report(results)
        if records:
            self._recorded = results
        return results

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Copy the keywords into the arguments of those names, and compute `outputs`."""
        if _get_mode(_RECORDING):
            with autograd.pause():
                return self.forward(is_train, **kwargs)
        if kwargs:
            if not kwargs.keys() <= self.arg_dict.keys():
                unknown = ", ".join(kwargs.keys() - self.arg_dict.keys())
                raise MXTypeError(f"the graph has no argument {unknown}")
            _copy_all(_matched(kwargs, self.arg_dict))
        if not (is_train or _get_mode(_TRAINING) or self._monitored) and self._is_plain:
            self._recorded = None
            invoke(self._op, self._inputs, self.outputs)
            self._has_run = True
            return self.outputs
        records = self._has_variables and (bool(is_train) or not self._prediction_repeats)
        results = self._run(bool(is_train), records)
        self._has_run = True
        for i, result in enumerate(results):
            if i < len(self.outputs) and self.outputs[i].shape == result.shape:
                self.outputs[i][...] = result
            else:
                self.outputs[i : i + 1] = [result.detach()]
        return self.outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Compute `grad_arrays` from the outputs' gradients, which default to ones."""
        if not self._has_run:
            raise MXNetError("backward needs a forward pass first")
        if not self._has_variables:
            return
        # A pass in prediction mode is seldom differentiated, so it is run again if it can be.
        results = self._recorded or self._run(is_train=False, records=True)
        if isinstance(out_grads, Mapping):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        out_grads = [out_grads] if isinstance(out_grads, NDArray) else list(out_grads or ())
        if len(out_grads) > len(results):
            raise MXValueError(f"there are {len(results)} outputs but {len(out_grads)} gradients")
        out_grads += [None] * (len(results) - len(out_grads))
        pairs = [pair for pair in zip(results, out_grads, strict=True) if pair[0]._is_tracked()]
        autograd.backward([y for y, _ in pairs], [g for _, g in pairs], True, is_train)

    def set_monitor_callback(
        self, callback: Callable[[bytes, NDArray], Any], monitor_all: bool = False
    ) -> None:
        """Call `callback(name, array)` in each forward pass for the outputs of every operator.

        The name is bytes, as in MXNet. With `monitor_all`, it also gets the operators' inputs.
        """
        self._monitored = MonitoredGraph(self._symbol, callback, monitor_all)

    # ---- The bound arrays ----

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy values into the bound arguments and auxiliary states of the same names."""
        arguments = _matched(arg_params, self.arg_dict, allow_extra_params)
        _copy_all(arguments + _matched(aux_params or {}, self.aux_dict, allow_extra_params))

    def reshape(
        self, partial_shaping: bool = False, allow_up_sizing: bool = False, **kwargs: Any
    ) -> Executor:
        """An Executor for the input shapes given by name, in this one's memory.

        Other inputs may only change shape with `partial_shaping`. An array may only grow, which
        gives it new memory, with `allow_up_sizing`.
        """
        bound = self.arg_dict | self.aux_dict
        dtypes = {name: x.dtype for name, x in bound.items()}
        types = self._symbol._complete_inputs(kwargs, dtypes, bound)

        def resized(name: str, x: NDArray | None) -> NDArray | None:
            shape = types[name].shape
            if x is None or shape == x.shape:
                return x
            change = f"{name} would go from the shape {x.shape} to {shape}"
            if name not in kwargs and not partial_shaping:
                raise MXValueError(f"{change}; pass partial_shaping=True if that is intended")
            if math.prod(shape) > x.size and not allow_up_sizing:
                raise MXValueError(f"{change}; pass allow_up_sizing=True to give it new memory")
            return _in_memory_of(x, shape, x.context, x.dtype)

        args, grads, states = (
            {name: resized(name, x) for name, x in arrays.items()}
            for arrays in (self.arg_dict, self.grad_dict, self.aux_dict)
        )
        result = Executor(self._symbol, self._ctx, args, grads, self._grad_req, states, self._op)
        for i, (old, new) in enumerate(zip(self.outputs, result.outputs, strict=False)):
            result.outputs[i] = _in_memory_of(old, new.shape, self._ctx, new.dtype)
        result._monitored = self._monitored
        return result

    # ---- Looking inside ----

    def debug_str(self) -> str:
        """The graph, and the size of the bound arrays."""
        arrays = *self.arg_arrays, *self.grad_arrays, *self.aux_arrays, *self.outputs
        size = sum(x.size * np.dtype(x.dtype).itemsize for x in arrays if x is not None)
        return f"{self._symbol.debug_str()}Total {size >> 20} MB allocated\n"

    def get_optimized_symbol(self) -> Symbol:
        """The bound symbol: optimization happens in plans, and never shows in a graph."""
        return self._symbol


def allocate(
    symbol: Symbol,
    ctx: Context,
    types: Mapping[str, Inferred],
    grad_req: Any,
    shared_names: Collection[str] = (),
    shared: Executor | None = None,
    buffers: dict[str, NDArray] | None = None,
    contexts: Mapping[str, Context] | None = None,
) -> Executor:
    """An Executor on zeros of these types, in `ctx` or the input's own entry of `contexts`.

    It takes the named arguments and the states from `shared`, and other memory from `buffers`,
    which gains what had to be allocated.
    """

    def array(name: str, existing: NDArray | None, key: str | None) -> NDArray:
        shape, dtype, _ = types[name]
        if existing is not None:
            if (existing.shape, existing.dtype) != (shape, dtype):
                found = f"{np.dtype(existing.dtype)} {existing.shape}"
                raise MXValueError(f"the shared {name} is {found}, not {np.dtype(dtype)} {shape}")
            return existing
        place = (contexts or {}).get(name, ctx)
        if buffers is None or key is None:
            return zeros(shape, place, dtype)
        result = _in_memory_of(buffers.get(key), shape, place, dtype)
        if key not in buffers or result.size > buffers[key].size:
            buffers[key] = result
        return result

    def taken(arrays: Mapping[str, Any]) -> dict[str, Any]:
        return {name: arrays.get(name) for name in shared_names}

    args, grads = map(taken, (shared.arg_dict, shared.grad_dict) if shared else ({}, {}))
    states = shared.aux_dict if shared else {}
    names = symbol.list_arguments()
    requests = _requests(grad_req, names)
    trained = [name for name, request in zip(names, requests, strict=True) if request != "null"]
    return Executor(
        symbol,
        ctx,
        {name: array(name, args.get(name), name) for name in names},
        {name: array(name, grads.get(name), f"grad of {name}") for name in trained},
        requests,
        {name: array(name, states.get(name), None) for name in symbol.list_auxiliary_states()},
        shared._op if shared and shared._symbol is symbol else None,
    )


def _in_memory_of(x: NDArray | None, shape: tuple[int, ...], ctx: Context, dtype: Any) -> NDArray:
    """A view of the start of `x` if that will do, else new zeros."""
    size = math.prod(shape)
    if x is None or not 0 < size <= x.size or (x.dtype, x.context) != (dtype, ctx):
        return zeros(shape, ctx, dtype)
    return x.detach().reshape(-1)[:size].reshape(shape)


def _matched(
    values: Mapping[str, Any], bound: Mapping[str, NDArray], allow_extra: bool = False
) -> list[tuple[Any, NDArray]]:
    pairs = []
    for name, value in values.items():
        if name not in bound:
            if allow_extra:
                continue
            raise MXValueError(f"{name} is not among the bound arrays: {', '.join(bound)}")
        if not isinstance(value, (NDArray, np.ndarray)):
            raise MXValueError(f"{name} must be an NDArray or a NumPy array, not {value!r}")
        if value.shape != bound[name].shape:
            shapes = f"{bound[name].shape}, not {value.shape}"
            raise MXValueError(f"{name} is bound with the shape {shapes}")
        pairs.append((value, bound[name]))
    return pairs


def _copy_all(pairs: Sequence[tuple[Any, NDArray]]) -> None:
    for value, target in pairs:
        target[...] = value


def _in_order(arrays: Any, names: Sequence[str], what: str, optional: bool = False) -> list[Any]:
    if isinstance(arrays, Mapping):
        arrays = [arrays.get(name) for name in names]
    if not isinstance(arrays, (list, tuple)):
        refuse(what, "a list or a dict of NDArrays", arrays)
    if len(arrays) != len(names):
        raise MXValueError(f"{what} needs {len(names)} arrays ({', '.join(names)})")
    for name, x in zip(names, arrays, strict=True):
        if x is None and not optional:
            raise MXValueError(f"{what} lacks an array for {name}")
        if x is not None and not isinstance(x, NDArray):
            refuse(f"{name} in {what}", "an NDArray", x)
    return list(arrays)


def _by_name(names: Sequence[str], arrays: Sequence[Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, x in zip(names, arrays, strict=False):
        if result.setdefault(name, x) is not x:
            raise MXValueError(f"several arrays are called {name}, so only their lists can be used")
    return result


def _requests(grad_req: Any, names: Sequence[str]) -> list[str]:
    if isinstance(grad_req, Mapping):
        grad_req = [grad_req.get(name, "null") for name in names]
    requests = [grad_req] * len(names) if isinstance(grad_req, str) else list(grad_req)
    if len(requests) != len(names):
        raise MXValueError(f"grad_req needs {len(names)} items ({', '.join(names)})")
    for request in requests:
        autograd._request_code(request)
    return requests
