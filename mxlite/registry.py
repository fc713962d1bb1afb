"""Tables of a class's subclasses by name, as initializers and metrics use."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable
from typing import Any

from ._arguments import refuse
from .base import MXAssertionError

_REGISTRY: dict[type, dict[str, type]] = {}


def get_registry(base_class: type) -> dict[str, type]:
    """A copy of the table of `base_class`."""
    return dict(_REGISTRY.get(base_class, {}))


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A class decorator that enters a subclass under its name, or another, in lower case."""
    table = _REGISTRY.setdefault(base_class, {})

    def register(klass: type, name: str | None = None) -> type:
        if not issubclass(klass, base_class):
            raise MXAssertionError(f"{klass.__name__} is not a subclass of {base_class.__name__}")
        name = (name or klass.__name__).lower()
        if table.get(name, klass) is not klass:
            warnings.warn(f"{klass} replaces {table[name]} as the {nickname} {name}", stacklevel=2)
        table[name] = klass
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A function of some names that gives a class decorator to register them."""
    register = get_register_func(base_class, nickname)

    def alias(*aliases: str) -> Callable[[type], type]:
        def register_all(klass: type) -> type:
            for name in aliases:
                register(klass, name)
            return klass

        return register_all

    return alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """A function that makes an instance from a registered name and the class's arguments.

    It also takes an instance, a dict with the name under the key `nickname`, such a dict as JSON,
    or the JSON of `[name, arguments]`.
    """
    table = _REGISTRY.setdefault(base_class, {})

    def create(*args: Any, **kwargs: Any) -> Any:
        source, args = (args[0], args[1:]) if args else (kwargs.pop(nickname, None), ())
        if isinstance(source, str) and not source.startswith(("[", "{")):
            if source.lower() not in table:
                known = ", ".join(sorted(table))
                raise MXAssertionError(f"there is no {nickname} {source!r}; there are {known}")
            return table[source.lower()](*args, **kwargs)
        if not isinstance(source, (base_class, str, dict)):
            refuse(f"the {nickname}", f"a name or an instance of {base_class.__name__}", source)
        if args or kwargs:
            raise MXAssertionError(f"arguments can only follow the {nickname}'s name")
        if isinstance(source, base_class):
            return source
        description: Any = json.loads(source) if isinstance(source, str) else source
        if isinstance(description, dict):
            return create(**description)
        name, arguments = description
        return create(name, **arguments)

    return create
