"""Prints docs/operators.md, from the operator records. `make docs` saves it."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from mxlite import _fluent, _records

INTRODUCTION = """\
# Operator reference

`make docs` generates this page from the operator records.

Each operator is a function in `mx.nd` and in `mx.sym`. Inputs come first, then attributes; `...`
marks an attribute that is required. Other attributes decide whether some inputs are needed, as
`no_bias` does for `bias`. Functions of arrays also take `out`, and functions of symbols `name` and
`attr`. Tuning hints, which have no effect, are left out here. `help` explains every attribute:

```python
import mxlite as mx

help(mx.nd.Convolution)
```

† marks an operator that is also a method, as in `x.sum(axis=1)`. Functions written in Python on top
of these, such as `nd.array`, `nd.zeros`, `nd.maximum`, `nd.random.uniform` and `nd.contrib.cond`,
have their own `help`.
"""
SECTIONS = ("Layers", "Arrays", "Optimizer steps", "Sampling", "linalg", "image", "contrib")


def public_name(name: str) -> str | None:
    for namespace in "linalg", "image", "contrib":
        if name.startswith(f"_{namespace}_"):
            return name[1:].replace("_", ".", 1)
    if name.startswith("_random_") and name.endswith("_like"):
        return name[1:].replace("_", ".", 1)
    return None if name.startswith("_") else name


def section(name: str) -> str:
    if name.startswith(("random", "sample_")) or name == "shuffle":
        return "Sampling"
    if "." in name:
        return name.partition(".")[0]
    if "_update" in name:
        return "Optimizer steps"
    return "Layers" if name[0].isupper() else "Arrays"


def row(description: dict[str, Any], names: list[str]) -> str:
    parameters = ["*data"] if description["variadic"] else [*description["inputs"]]
    for attribute in description["attributes"]:
        if attribute["type"] and attribute["name"] != "num_args":
            default = "..." if attribute["default"] is None else repr(_records._default(attribute))
            parameters.append(f"{attribute['name']}={default}")
    first, *others = [f"`{name}`{'†' * (name in _fluent.METHODS)}" for name in names]
    doc = description["doc"] + (f" Also {', '.join(others)}." if others else "")
    cells = [first, f"`{', '.join(parameters)}`", doc]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page() -> str:
    aliases = defaultdict(list)
    for name in _records._all_names():
        if public := public_name(name):
            aliases[_records.find_record(name)._description["name"]].append(public)
    rows = defaultdict(list)
    for name, names in aliases.items():
        names.sort(key=lambda x: (x != public_name(name), x != name[1:], x))
        text = row(_records.find_record(name)._description, names)
        rows[section(names[0])].append((names[0].lower(), text))
    lines = [INTRODUCTION]
    for title in SECTIONS:
        lines += [
            f"## {title}\n",
            "| Operator | Arguments | What it gives |",
            "| --- | --- | --- |",
        ]
        lines += [*[text for _, text in sorted(rows[title])], ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
