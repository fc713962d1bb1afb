"""Operators as functions of symbols."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any

from .. import _frontend, attribute
from .. import name as names
from .._arguments import refuse
from .._cached_op import CachedOp
from .._records import Record, find_record, populate
from ..base import MXValueError

if TYPE_CHECKING:
    from .symbol import Symbol

# Any node can carry these for others to read. They are stored as __x__.
ANNOTATIONS = ("lr_mult", "wd_mult", "ctx_group", "force_mirroring", "mirror_stage")


def stored_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    return {f"__{key}__" if key in ANNOTATIONS else key: value for key, value in attrs.items()}


def _apply(
    record: Record,
    hint: str,
    name: str | None,
    attrs: Mapping[str, Any],
    inputs: Sequence[tuple[str | None, Any]],
) -> Symbol:
    name = names.current().get(name, hint.lower())
    return _frontend.symbol.compose(record.handle, name, stored_attrs(attrs), inputs)


class Function:
    # The signature and the docstring are only built when something asks for them.
    __doc__ = property(lambda self: self.record.doc("Symbol"))
    __signature__ = property(lambda self: self.record.signature("name", "attr"))

    def __init__(self, record: Record, name: str) -> None:
        self.record = record
        self.__name__ = self.__qualname__ = name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(
        self,
        /,
        *args: Any,
        name: str | None = None,
        attr: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Symbol:
        if out is not None:
            raise MXValueError(f"{self.__name__}: a symbol cannot be written to `out`")
        inputs, attrs = self.record.split_arguments(args, kwargs, _frontend.symbol.SymbolBase)
        if len(args) >= len(inputs) and all(x is not None for x in args[: len(inputs)]):
            inputs = [(None, x) for _, x in inputs]  # attributes decide which ones these are
        return _apply(self.record, self.__name__, name, attribute.scoped(attr) | attrs, inputs)

    def __repr__(self) -> str:
        return f"<operator sym.{self.__name__}>"


def add_functions(namespace: dict[str, Any], prefix: str) -> None:
    """See `populate`."""
    populate(namespace, prefix, Function)


def Custom(*data: Any, name: str | None = None, attr: Any = None, **kwargs: Any) -> Symbol:
    """Apply the operator registered as `op_type`. Other keywords are inputs, or become strings."""
    symbols = _frontend.symbol.SymbolBase
    settings = {key: x if isinstance(x, symbols) else str(x) for key, x in kwargs.items()}
    return Function(find_record("Custom"), "Custom")(*data, name=name, attr=attr, **settings)


def invoke(op: CachedOp, args: Sequence[Symbol], name: str | None = None) -> Symbol:
    """Apply a CachedOp to a list of symbols."""
    if not isinstance(op, CachedOp):
        refuse("op", "a CachedOp", op)
    if not isinstance(args, (list, tuple)):
        refuse("args", "a list of Symbols", args)
    source, count, attrs = op._definition
    if op.op is None:
        return source._substitute(args)
    if len(args) != count:
        raise MXValueError(f"{op.op}: it takes {count} inputs, not {len(args)}")
    inputs = [(None, x) for x in args]
    return _apply(find_record(op.op), op.op, name, attribute.scoped(None) | attrs, inputs)
