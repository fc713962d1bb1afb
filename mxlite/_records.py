"""The library's operator records, and what Python derives from them."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

from ._arguments import c_text
from ._library import lib, new_handle, read_json
from .base import MXTypeError

_NAMESPACE_PREFIXES = ("_contrib_", "_linalg_", "_image_", "_random_")


class Record:
    """A kind of operator, under one of its names."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.handle = new_handle(lib.mxl_record_find, c_text(name))

    def __reduce__(self) -> tuple[Any, ...]:
        return Record, (self.name,)

    @cached_property
    def _description(self) -> dict[str, Any]:
        return read_json(lib.mxl_record_describe, self.handle)

    @cached_property
    def is_variadic(self) -> bool:
        return self._description["variadic"]

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Every input that it can have, whatever its attributes; none if it takes any number."""
        return () if self.is_variadic else tuple(self._description["inputs"])

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return tuple(attribute["name"] for attribute in self._description["attributes"])

    def split_arguments(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], operand: type
    ) -> tuple[list[tuple[str | None, Any]], dict[str, Any]]:
        """Sort a call's arguments into attributes, and inputs with their names if they have any."""
        if self.is_variadic:
            named = [(key, x) for key, x in kwargs.items() if isinstance(x, operand)]
            attrs = {key: x for key, x in kwargs.items() if not isinstance(x, operand)}
            return [*[(None, x) for x in args], *named], attrs
        names = self.inputs + self.attributes
        if len(args) > len(names):
            raise MXTypeError(f"{self.name} takes at most {len(names)} positional arguments")
        attrs = dict(kwargs)
        for key, value in zip(names, args, strict=False):
            if attrs.setdefault(key, value) is not value:
                raise MXTypeError(f"{self.name} got two values for {key}")
        inputs = [(key, x) for key in self.inputs if (x := attrs.pop(key, None)) is not None]
        for key, value in attrs.items():
            if isinstance(value, operand):
                known = ", ".join(self.inputs) or "none"
                raise MXTypeError(f"{self.name} has no input {key!r}; its inputs are: {known}")
        return list(inputs), attrs

    def signature(self, *extra_keywords: str) -> inspect.Signature:
        parameter = inspect.Parameter
        kind = parameter.KEYWORD_ONLY if self.is_variadic else parameter.POSITIONAL_OR_KEYWORD
        parameters = [parameter("data", parameter.VAR_POSITIONAL)] if self.is_variadic else []
        parameters += [parameter(name, kind, default=None) for name in self.inputs]
        for attribute in self._description["attributes"]:
            parameters.append(parameter(attribute["name"], kind, default=_default(attribute)))
        for name in extra_keywords:
            parameters.append(parameter(name, parameter.KEYWORD_ONLY, default=None))
        return inspect.Signature(parameters)

    def doc(self, operand: str) -> str:
        lines = [self._description["doc"], "", "Parameters", "----------"]
        lines += [f"{name} : {operand}" for name in self.inputs or ["*data"] * self.is_variadic]
        for attribute in self._description["attributes"]:
            kind = attribute["type"] or "tuning hint"
            required = ", required" if attribute["default"] is None else ""
            lines += [f"{attribute['name']} : {kind}{required}", f"    {attribute['doc']}"]
        return "\n".join(lines)


def _default(attribute: dict[str, Any]) -> Any:
    try:
        return ast.literal_eval(attribute["default"] or "None")
    except (ValueError, SyntaxError):  # a word, such as relu
        return attribute["default"]


find_record = cache(Record)


@cache
def _all_names() -> list[str]:
    return read_json(lib.mxl_record_list)


def _members(prefix: str) -> Iterator[tuple[str, str]]:
    for name in _all_names():
        if prefix in _NAMESPACE_PREFIXES:
            if name.startswith(prefix):
                yield name.removeprefix(prefix), name
        elif name.startswith("_") == (prefix == "_"):
            yield name, name


def populate(namespace: dict[str, Any], prefix: str, make: Callable[[Record, str], Any]) -> None:
    """Give a module a function for each operator that it does not define itself.

    The prefix is "" for the public operators, "_" for the others, or one such as "_contrib_".
    """
    for short_name, name in _members(prefix):
        if short_name not in namespace:
            namespace[short_name] = make(find_record(name), short_name)
