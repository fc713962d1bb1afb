"""Parameters by name, and their files."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

import numpy as np

from .. import initializer
from .. import ndarray as nd
from .._files import Path
from ..base import MXAssertionError, MXValueError
from ..context import Context
from ..ndarray import NDArray
from ._parameter import _UNIFORM, Constant, Contexts, Parameter
from .utils import _brief_print_list


class ParameterDict:
    """Parameters by full name. Before `get` makes one, it looks for it in `shared`."""

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix, self._shared = prefix, shared
        self._params: dict[str, Parameter] = {}

    def __repr__(self) -> str:
        title = f"{self._prefix} " if self._prefix else ""
        return title + "(\n" + "\n".join(f"  {param}" for param in self.values()) + "\n)"

    def __getitem__(self, key: str) -> Parameter:
        return self._params[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __contains__(self, key: str) -> bool:
        return key in self._params

    def items(self) -> ItemsView[str, Parameter]:
        return self._params.items()

    def keys(self) -> KeysView[str]:
        return self._params.keys()

    def values(self) -> ValuesView[Parameter]:
        return self._params.values()

    @property
    def prefix(self) -> str:
        return self._prefix

    def _get_impl(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared:
            self._params[name] = self._shared[name]
        return self._params.get(name)

    def get(self, name: str, **kwargs: Any) -> Parameter:
        """The parameter `prefix + name`, made from `kwargs` if it is new, else checked by them."""
        name = self._prefix + name
        param = self._get_impl(name)
        if param is None:
            param = self._params[name] = Parameter(name, **kwargs)
            return param
        for key, value in kwargs.items():
            stored = getattr(param, key, None)
            if value is None:
                continue
            if stored is None or key == "shape":
                setattr(param, key, value)
            elif (np.dtype(value) != np.dtype(stored)) if key == "dtype" else (value != stored):
                raise MXAssertionError(f"{name} exists with the {key} {stored}, not {value}")
        return param

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """The constant `prefix + name`, made from `value` if it is new, else checked by it."""
        name = self._prefix + name
        param = self._get_impl(name)
        if param is None:
            if value is None:
                raise KeyError(f"there is no constant {name}; give a value to make it")
            param = self._params[name] = Constant(name, value)
        elif value is not None:
            if not isinstance(param, Constant):
                raise MXAssertionError(f"{name} exists, but is not a constant")
            if not np.array_equal(np.asarray(value, param.value.dtype), param.value.asnumpy()):
                raise MXAssertionError(f"the constant {name} exists with another value")
        return param

    def update(self, other: Any) -> None:
        """Add the parameters of another dictionary."""
        for name, param in other.items():
            if self._params.get(name, param) is not param:
                raise MXAssertionError(f"two different parameters are called {name}")
        self._params.update(other.items())

    def initialize(
        self,
        init: Any = _UNIFORM,
        ctx: Contexts = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initialize them all, using `init` for those that have no initializer of their own."""
        if verbose:
            init = initializer.create(init)
            init.set_verbosity(verbose=True)
        for param in self.values():
            param.initialize(None, ctx, init, force_reinit=force_reinit)

    def zero_grad(self) -> None:
        for param in self.values():
            param.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        for param in self.values():
            param.reset_ctx(ctx)

    def list_ctx(self) -> list[Context]:
        return list(dict.fromkeys(ctx for param in self.values() for ctx in param.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set an attribute, such as grad_req or lr_mult, of every parameter."""
        for param in self.values():
            setattr(param, name, value)

    def save(self, filename: Path, strip_prefix: str = "") -> None:
        for param in self.values():
            if not param.name.startswith(strip_prefix):
                raise MXValueError(
                    f"{param.name} does not start with {strip_prefix!r}; make child blocks inside "
                    f"name_scope(), or use Block.save_parameters"
                )
        nd.save(filename, {p.name.removeprefix(strip_prefix): p._mean() for p in self.values()})

    def load(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read a file written by `save`, `HybridBlock.export` or a Module."""
        saved = self._restore_names(read_named(filename), restore_prefix)
        rules = allow_missing, ignore_extra, cast_dtype, dtype_source
        load_into(self._params, saved, str(filename), ctx, *rules, may_keep=True)

    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: str | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """As `load`, from arrays by name. `filename` only appears in errors."""
        saved = self._restore_names(param_dict, restore_prefix)
        rules = allow_missing, ignore_extra, cast_dtype, dtype_source
        load_into(self._params, saved, filename or "the dictionary", ctx, *rules, may_keep=False)

    def _restore_names(self, saved: Mapping[str, NDArray], prefix: str) -> dict[str, NDArray]:
        for name in self:
            if not name.startswith(prefix):
                raise MXAssertionError(f"{name} does not start with the prefix {prefix!r}")
        return {
            prefix + (name[4:] if name.startswith(("arg:", "aux:")) else name): values
            for name, values in saved.items()
        }


def read_named(filename: Path) -> dict[str, NDArray]:
    saved = nd.load(filename)
    if saved and not isinstance(saved, dict):
        raise MXValueError(f"{filename} holds arrays without names, so they are not parameters")
    return saved or {}


def load_into(
    params: Mapping[str, Parameter],
    saved: Mapping[str, NDArray],
    source: str,
    ctx: Contexts,
    allow_missing: bool,
    ignore_extra: bool,
    cast_dtype: bool,
    dtype_source: str,
    may_keep: bool,
) -> None:
    """Check everything first, so that a file which does not fit changes nothing."""
    found = {params[name]: values for name, values in saved.items() if name in params}
    missing = [name for name, param in params.items() if param not in found]
    if missing and not allow_missing:
        raise MXAssertionError(
            f"{source} lacks {_brief_print_list(missing)}, and holds {_brief_print_list(saved)}; "
            f"pass allow_missing=True if that is intended"
        )
    extra = [name for name in saved if name not in params]
    if extra and not ignore_extra:
        raise MXAssertionError(
            f"{source} holds {_brief_print_list(extra)}, but the parameters are "
            f"{_brief_print_list(params)}; pass ignore_extra=True if that is intended"
        )
    for param, values in found.items():
        param._check_loadable(values, ctx, cast_dtype, dtype_source)
    for param, values in found.items():
        param._load_init(values, ctx, cast_dtype, dtype_source, may_keep)
