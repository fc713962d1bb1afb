"""The operators that are also methods, of arrays and of symbols."""

from numbers import Integral
from typing import Any

from ._arguments import extents
from .base import MXValueError

METHODS = """
    abs arccos arccosh arcsin arcsinh arctan arctanh argmax argmax_channel argmin argsort
    broadcast_axes broadcast_like broadcast_to cbrt ceil clip cos cosh degrees depth_to_space diag
    exp expand_dims expm1 fix flatten flip floor log log10 log1p log2 log_softmax max mean min
    nanprod nansum norm one_hot ones_like pad pick prod radians rcbrt reciprocal relu repeat
    reshape_like rint round rsqrt shape_array sigmoid sign sin sinh size_array slice slice_axis
    slice_like softmax softmin sort space_to_depth split sqrt square squeeze sum swapaxes take tan
    tanh tile topk transpose trunc zeros_like
""".split()  # noqa: SIM905


def split_attributes(indices_or_sections: Any, axis: int, squeeze_axis: bool) -> dict[str, Any]:
    """The attributes of the operator _split_v2, from the arguments of the method split_v2."""
    is_count = isinstance(indices_or_sections, Integral)
    if is_count and indices_or_sections < 1:
        raise MXValueError(f"an axis cannot be split into {indices_or_sections} parts")
    return {
        "indices": [] if is_count else [0, *extents(indices_or_sections)],
        "axis": axis,
        "squeeze_axis": squeeze_axis,
        "sections": indices_or_sections if is_count else 0,
    }
