"""The base of all layers and networks."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeVar

from .. import ndarray
from .._files import Path, atomic_write, open_saved
from ..base import MXAssertionError, MXTypeError, MXValueError
from ..name import NameManager
from . import _naming, _snapshot
from ._parameter import _UNIFORM, Contexts, Parameter
from ._parameter_dict import ParameterDict, load_into, read_named
from ._summary import summarize
from .utils import HookHandle, Hooks, _indent

_Block = TypeVar("_Block", bound="Block")


def _left_to_subclasses(name: str) -> Callable[..., Any]:
    """A method whose signature each subclass chooses."""

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define {name}")

    return method


class Block:
    """A layer or a network. Subclasses define `forward`.

    Blocks and Parameters that are assigned to its attributes become part of it. With `params`, it
    shares the parameters of another block.
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        self._empty_prefix = prefix == ""
        self._prefix, self._params = _naming.place(prefix, params, self._alias())
        self._name = self._prefix.removesuffix("_")
        self._child_names = NameManager()
        self._children: dict[str, Any] = {}
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks, self._forward_hooks = Hooks(), Hooks()

    def __repr__(self) -> str:
        return self._list_blocks({k: x for k, x in vars(self).items() if isinstance(x, Block)})

    def _list_blocks(self, blocks: dict[str, Block]) -> str:
        lines = [f"  ({key}): {_indent(repr(block), 2)}" for key, block in blocks.items()]
        return f"{type(self).__name__}(\n" + "\n".join(lines) + "\n)"

    def __setattr__(self, name: str, value: Any) -> None:
        existing = vars(self).get(name)
        if isinstance(existing, (Block, Parameter)) and not isinstance(value, type(existing)):
            raise MXTypeError(
                f"the attribute {name} is a {type(existing).__name__}, so it cannot become a "
                f"{type(value).__name__}"
            )
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter) and self._reg_params.setdefault(name, value) is not value:
            raise MXAssertionError(
                f"the parameter {name} cannot be replaced; to share one, pass params= to the block"
            )
        object.__setattr__(self, name, value)

    # ---- Names and structure ----

    def _alias(self) -> str:
        """What its automatic name starts with."""
        return type(self).__name__.lower()

    @property
    def prefix(self) -> str:
        return self._prefix

    @property
    def name(self) -> str:
        return self._name

    @property
    def params(self) -> ParameterDict:
        """Its own parameters, without those of its children."""
        return self._params

    def name_scope(self) -> _naming.NameScope:
        """A `with` block in which new blocks get names that start with this one's prefix."""
        return _naming.NameScope(self)

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make a block part of this one without assigning it to an attribute."""
        self._children[str(len(self._children)) if name is None else name] = block

    def _descendants(self) -> Iterator[Any]:
        yield self
        for child in self._children.values():
            yield from child._descendants()

    def apply(self: _Block, fn: Callable[[Any], Any]) -> _Block:
        """Call `fn` on every block inside this one, children first, and then on this one."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """Its parameters and its children's; with `select`, those whose names match that regex."""
        self._warn_of_unregistered_blocks()
        found = ParameterDict(self._params.prefix)
        found.update({k: p for k, p in self.params.items() if not select or re.match(select, k)})
        for child in self._children.values():
            found.update(child.collect_params(select=select))
        return found

    def _warn_of_unregistered_blocks(self) -> None:
        children = set(map(id, self._children.values()))

        def hides_block(value: Any) -> bool:
            if isinstance(value, (list, tuple, dict)):
                return any(map(hides_block, value.values() if isinstance(value, dict) else value))
            return isinstance(value, Block) and id(value) not in children

        for key, value in vars(self).items():
            if isinstance(value, (list, tuple, dict)) and hides_block(value):
                warnings.warn(
                    f"{type(self).__name__}.{key} holds blocks that are not children, so their "
                    f"parameters are left out; use register_child or a Sequential",
                    stacklevel=3,
                )

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """The parameters by their paths of attributes, such as features.0.weight."""
        prefix = prefix and prefix + "."
        found = {prefix + key: param for key, param in self._reg_params.items()}
        for key, child in self._children.items():
            found |= child._collect_params_with_prefix(prefix + key)
        return found

    # ---- Parameters ----

    def _lazy_param(self, name: str, shape: Any, init: Any, **kwargs: Any) -> Parameter:
        """A parameter whose unknown extents follow from the first call."""
        return self.params.get(name, shape=shape, init=init, allow_deferred_init=True, **kwargs)

    def initialize(
        self,
        init: Any = _UNIFORM,
        ctx: Contexts = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initialize all parameters, using `init` for those with no initializer of their own."""
        self.collect_params().initialize(init, ctx, verbose, force_reinit)

    def cast(self, dtype: Any) -> None:
        for child in self._children.values():
            child.cast(dtype)
        for param in self.params.values():
            param.cast(dtype)

    def save_parameters(self, filename: Path, deduplicate: bool = False) -> None:
        """Write the parameters by their paths of attributes, which do not depend on prefixes."""
        params = self._collect_params_with_prefix()
        if deduplicate:
            params = {path: param for param, path in {p: k for k, p in params.items()}.items()}
        ndarray.save(filename, {path: param._mean() for path, param in params.items()})

    def load_parameters(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read a file from `save_parameters`, or one whose names lack only this block's prefix.

        With `cast_dtype`, `dtype_source` says whether the "current" or the "saved" dtype wins.
        """
        saved, params = read_named(filename), self._collect_params_with_prefix()
        has_paths = any("." in key and not key.startswith(("arg:", "aux:")) for key in saved)
        if not has_paths and not saved.keys() <= params.keys():
            by_name = self.collect_params()
            saved, params = by_name._restore_names(saved, self.prefix), by_name._params
        rules = allow_missing, ignore_extra, cast_dtype, dtype_source
        load_into(params, saved, str(filename), ctx, *rules, may_keep=True)

    def save_params(self, filename: Path) -> None:
        """Write the parameters by name, without this block's prefix."""
        warnings.warn("save_params is deprecated; use save_parameters", stacklevel=2)
        self.collect_params().save(filename, strip_prefix=self.prefix)

    def load_params(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> None:
        warnings.warn("load_params is deprecated; use load_parameters", stacklevel=2)
        self.load_parameters(filename, ctx, allow_missing, ignore_extra)

    def save(self, prefix: str) -> None:
        """Write the parameters to prefix-model.params and the structure to prefix-model.json."""
        self.save_parameters(f"{prefix}-model.params")
        with atomic_write(f"{prefix}-model.json") as file:
            file.write(json.dumps(_snapshot.describe(self)).encode())

    def load(self, prefix: str) -> None:
        """Read what `save` wrote for a block of the same structure."""
        with open_saved(f"{prefix}-model.json") as file:
            try:
                matches = list(_snapshot.match(self, json.load(file), count()))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise MXValueError(f"{file.name} does not describe this block: {error}") from error
        params: dict[str, Parameter] = {}
        for block, path, _ in matches:
            own = set(block._reg_params.values())
            found = block._collect_params_with_prefix(path.removesuffix("."))
            params |= {key: param for key, param in found.items() if param in own}
        filename = f"{prefix}-model.params"
        load_into(params, read_named(filename), filename, None, False, True, False, "current", True)
        for block, _, was_hybridized in matches:
            if was_hybridized:
                block.hybridize()

    # ---- Calling ----

    def __call__(self, *args: Any) -> Any:
        if self._forward_pre_hooks:
            for hook in list(self._forward_pre_hooks.values()):
                hook(self, args)
        outputs = self.forward(*args)
        if self._forward_hooks:
            for hook in list(self._forward_hooks.values()):
                hook(self, args, outputs)
        return outputs

    forward: Callable[..., Any] = _left_to_subclasses("forward")

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs)` before each call."""
        handle = HookHandle()
        handle.attach(self._forward_pre_hooks, hook)
        return handle

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs, outputs)` after each call."""
        handle = HookHandle()
        handle.attach(self._forward_hooks, hook)
        return handle

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        """Call `callback(name, operator, array)` for every operator's outputs in hybridized blocks.

        Both names are bytes, as in MXNet. With `monitor_all`, it also gets the operators' inputs.
        """
        for child in self._children.values():
            child.register_op_hook(callback, monitor_all)

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Hybridize the children."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def summary(self, *inputs: Any) -> None:
        """Run on `inputs`, and print each layer's output shape and number of parameters."""
        print(summarize(self, inputs))
