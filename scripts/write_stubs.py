"""Writes type stubs into a built package: `write_stubs.py FOLDER`, where FOLDER holds mxlite.

Editors cannot see what a module gains as it runs: operators, and submodules that load on first use.
The stub of such a module is the outline of its source, followed by those names.
"""

from __future__ import annotations

import ast
import pkgutil
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from operator_stubs import IMPORTS, arithmetic_stubs, is_operator, operator_stub

OPERANDS = ("NDArray", "Symbol")


def outline(body: list[ast.stmt], skipped: set[str]) -> Iterator[ast.stmt]:
    """The declarations, without their code."""
    for node in body:
        if names_bound(node) & skipped:
            continue
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from outline(node.body, skipped)
        elif isinstance(node, ast.FunctionDef):
            node.body = node.body[:1] if ast.get_docstring(node) else ast.parse("...").body
            yield node
        elif isinstance(node, ast.Assign):
            if names_bound(node):
                yield node
        elif isinstance(node, ast.Expr):
            if isinstance(node.value, ast.Constant):  # a docstring
                yield node
        elif isinstance(node, (ast.Import, ast.ImportFrom, ast.AnnAssign, ast.ClassDef)):
            yield node


def names_bound(node: ast.stmt) -> set[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return {node.name}
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, (ast.Assign, ast.AnnAssign)):
        names = [x for x in ast.walk(node) if isinstance(x, ast.Name)]
        return {x.id for x in names if isinstance(x.ctx, ast.Store)}
    return set()


def exported(module: ModuleType) -> list[str]:
    return list(getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"]))


def members_of(module: ModuleType) -> dict[str, Any]:
    names = [*vars(module), *exported(module), *vars(module).get("_SHORT_NAMES", ())]
    return {x: getattr(module, x) for x in names if x[:2] != "__" and hasattr(module, x)}


def submodules_of(module: ModuleType) -> set[str]:
    found = pkgutil.iter_modules(vars(module).get("__path__", []))
    return {x.name for x in found if x.name[0] != "_"} - {"libmxlite"}


def declaration(name: str, value: Any) -> str:
    if is_operator(value):
        return operator_stub(name, value)
    if isinstance(value, ModuleType) and "__file__" in vars(value):  # a stand-in has no file
        package, _, last = value.__name__.rpartition(".")
        return f"from {package} import {last} as {name}" if package else f"import {last} as {name}"
    home = sys.modules.get(getattr(value, "__module__", ""))
    own_name = getattr(value, "__name__", "")
    if home and vars(home).get(own_name) is value:
        return f"from {home.__name__} import {own_name} as {name}"
    return f"{name}: Any"


def complete_class(node: ast.ClassDef, cls: type) -> None:
    """Give NDArray or Symbol its arithmetic, and the operators that are its methods."""
    methods = arithmetic_stubs(cls)
    for name, value in vars(cls).items():
        if is_operator(value):
            methods[name] = operator_stub(name, value, is_method=True)
    node.body = list(outline(node.body, {"__getattr__", *methods}))
    node.body += ast.parse("\n".join(methods.values())).body


def module_stub(module: ModuleType, source: str) -> str:
    body = list(outline(ast.parse(source).body, {"__getattr__", "__all__"}))
    declared: set[str] = set()
    foreign: set[str] = set()
    for node in body:
        declared |= names_bound(node)
        if isinstance(node, ast.ClassDef) and node.name in OPERANDS:
            complete_class(node, getattr(module, node.name))
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            origin = resolve_name("." * node.level + (node.module or ""), module.__package__)
            declared |= set(exported(import_module(origin)))
        elif isinstance(node, ast.ImportFrom) and node.level:
            for alias in node.names:  # jedi exports by this spelling, and not by __all__
                alias.asname = alias.asname or alias.name
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            foreign |= names_bound(node)

    members = members_of(module)
    unloaded = submodules_of(module) - members.keys()
    gained = [declaration(name, x) for name, x in sorted(members.items()) if name not in declared]
    gained += [f"from . import {name} as {name}" for name in sorted(unloaded)]
    # An import under another name is exported only if __all__ has it.
    names = sorted(members.keys() - foreign | unloaded)
    lines = [*map(ast.unparse, body), IMPORTS, *gained, f"__all__ = {names}"]
    return "\n".join(["# Generated when mxlite was built.", "# mypy: ignore-errors", *lines, ""])


def main(folder: Path) -> None:
    sys.path.insert(0, str(folder))
    for path in sorted((folder / "mxlite").rglob("*.py")):
        parts = path.relative_to(folder).with_suffix("").parts
        source = path.read_text(encoding="utf-8")
        gains_operators = "add_functions(globals()" in source or "_fluent.METHODS" in source
        if parts[-1] == "__init__" or gains_operators:
            module = import_module(".".join(parts).removesuffix(".__init__"))
            path.with_suffix(".pyi").write_text(module_stub(module, source), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
