"""Operators as functions of arrays."""

from __future__ import annotations

from typing import Any

from .. import _frontend
from .._records import Record, populate
from ..base import MXTypeError


class Function(_frontend.ndarray.FunctionBase):
    # The signature and the docstring are only built when something asks for them.
    __doc__ = property(lambda self: self.record.doc("NDArray"))
    __signature__ = property(lambda self: self.record.signature("out", "name"))

    def __init__(self, record: Record, name: str) -> None:
        super().__init__(record.handle)
        self.record = record
        self.__name__ = self.__qualname__ = name

    def _bind(self, args: Any, kwargs: Any) -> tuple[list[Any], dict[str, Any]]:
        inputs, attrs = self.record.split_arguments(args, kwargs, _frontend.ndarray.NDArrayBase)
        if self.record.inputs and inputs and inputs[0][0] != self.record.inputs[0]:
            raise MXTypeError(f"{self.__name__} needs its input {self.record.inputs[0]}")
        return [x for _, x in inputs], attrs

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.record, self.__name__)

    def __repr__(self) -> str:
        return f"<operator nd.{self.__name__}>"


def add_functions(namespace: dict[str, Any], prefix: str) -> None:
    """See `populate`."""
    populate(namespace, prefix, Function)
