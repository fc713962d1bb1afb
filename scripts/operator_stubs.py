"""The text of an operator's type stub, from its record."""

from __future__ import annotations

import textwrap
from typing import Any

# Under names of their own, since modules have members called `slice`, `Context` and the like.
IMPORTS = """\
import typing as _t
from typing import Any
from mxlite.context import Context as _Context
from mxlite.ndarray.ndarray import NDArray as _NDArray
from mxlite.symbol.symbol import Symbol as _Symbol
from numpy.typing import DTypeLike as _DType"""

# As functions of arrays, these give a list, always or with certain attributes.
_SEVERAL_OUTPUTS = """
    BatchNorm GroupNorm LayerNorm LeakyReLU RNN SliceChannel _contrib_BatchNormWithReLU
    _contrib_MultiBoxTarget _contrib_MultiProposal _contrib_Proposal _contrib_SyncBatchNorm
    _contrib_bipartite_matching _contrib_box_encode _contrib_hawkesll _histogram _linalg_gelqf
    _linalg_slogdet _linalg_syevd _sample_multinomial _sample_unique_zipfian _split_v2 amp_multicast
    moments topk
""".split()  # noqa: SIM905

_TYPES = {
    "": "Any",
    "bool": "bool",
    "context": "_Context | str",
    "dtype": "_DType",
    "float": "_t.SupportsFloat",
    "int": "_t.SupportsIndex",
    "number": "_t.SupportsFloat",
    "str": "str",
    "tuple of float": "_t.SupportsFloat | _t.Sequence[_t.SupportsFloat]",
    "tuple of int": "_t.SupportsIndex | _t.Sequence[_t.SupportsIndex]",
    "tuple of (int or None)": "_t.SupportsIndex | _t.Sequence[_t.SupportsIndex | None]",
}
_ARRAY_KEYWORDS = ("out: _NDArray | _t.Sequence[_NDArray] | None", "name: str | None")
_SYMBOL_KEYWORDS = (
    *("name: str | None", "attr: _t.Mapping[str, str] | None", "ctx_group: str | None"),
    *("lr_mult: float | str | None", "wd_mult: float | str | None"),
)
_ARITHMETIC = ("add", "sub", "mul", "truediv", "mod", "pow")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


def is_operator(value: Any) -> bool:
    return type(value).__name__ == "Function" and hasattr(value, "record")


def may_give_a_list(name: str) -> bool:
    return name in _SEVERAL_OUTPUTS or ("multi_" in name and name.endswith("_update"))


def _annotation(kind: str) -> str:
    """Any attribute can be None, which counts as not given."""
    if kind.startswith("one of "):
        options = [word for word in kind.removeprefix("one of ").split(", ") if word != "None"]
        return f"_t.Literal{options} | str | None"  # editors offer the words; variables pass too
    return _TYPES[kind.removesuffix(" or None")] + " | None"


def operator_stub(name: str, function: Any, is_method: bool = False) -> str:
    record = function.record
    description = record._description
    is_symbolic = "attr" in function.__signature__.parameters
    operand = "_Symbol" if is_symbolic else "_NDArray"

    parameters = [f"{key}: {operand} | None = None" for key in record.inputs]
    if is_method:
        parameters[:1] = ["self"]
    elif parameters and not is_symbolic:  # a symbol's missing inputs become variables
        parameters[0] = f"{record.inputs[0]}: {operand}"
    if record.is_variadic:
        parameters.append(f"*data: {operand}")
    for attribute in description["attributes"]:
        key = attribute["name"]
        default = function.__signature__.parameters[key].default
        text = "..." if attribute["default"] is None else repr(default)
        parameters.append(f"{key}: {_annotation(attribute['type'])} = {text}")
    if not record.is_variadic:
        parameters.append("*")
    parameters += [f"{x} = None" for x in (_SYMBOL_KEYWORDS if is_symbolic else _ARRAY_KEYWORDS)]
    if record.is_variadic:
        parameters.append(f"**named_data: {operand}")

    result = "Any" if may_give_a_list(description["name"]) and not is_symbolic else operand
    doc = textwrap.indent(function.__doc__.replace("\\", "\\\\"), "    ").lstrip()
    return f'def {name}({", ".join(parameters)}) -> {result}:\n    """{doc}\n    """'


def arithmetic_stubs(cls: type) -> dict[str, str]:
    """The number slots of NDArray or Symbol, by name."""
    words = [*[prefix + x for x in _ARITHMETIC for prefix in ("", "r")], *_COMPARISONS]
    if cls.__name__ == "NDArray":
        words += [f"i{x}" for x in _ARITHMETIC]
    signature = f"(self, other: {cls.__name__} | _t.SupportsFloat) -> {cls.__name__}: ..."
    return {f"__{x}__": f"def __{x}__{signature}" for x in words if hasattr(cls, f"__{x}__")}
