"""What a row is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

FLOATS = ("float32", "float64", "float16")
NUMBERS = (*FLOATS, "int32", "int64", "uint8", "int8")


@dataclass
class Input:
    """`draw(rng, dtype)` gives the values. Only `is_data` inputs are differentiated."""

    draw: Callable
    is_data: bool = True


def uniform(shape, low=-1.0, high=1.0):
    """For integer dtypes, small whole numbers: positive ones if `low` is."""

    def draw(rng, dtype):
        if np.dtype(dtype).kind == "f":
            return rng.uniform(low, high, shape).astype(dtype)
        is_signed = low < 0 and np.dtype(dtype).kind == "i"
        return rng.integers(-4 if is_signed else int(low > 0), 5, shape).astype(dtype)

    return Input(draw)


def positive(shape):
    return uniform(shape, 0.5, 2.0)


def indices(shape, count, dtype="float32", low=0):
    """Positions or labels, from `low` up to `count`, in a dtype of their own."""
    return Input(lambda rng, _: rng.integers(low, count, shape).astype(dtype), is_data=False)


def fixed(values, dtype=None, is_data=False):
    """These very values, in the dtype under test unless another is given."""
    return Input(lambda _, tested: np.array(values, dtype or tested), is_data)


def state(spec):
    """An input that has the dtype under test but no gradient."""
    return Input(spec.draw, is_data=False)


class Case:
    """One call. An input is an Input, or a shape for values between -1 and 1."""

    def __init__(self, *inputs, train=False, **attrs):
        self.inputs = [x if isinstance(x, Input) else uniform(x) for x in inputs]
        self.train, self.attrs = train, attrs

    def draw(self, dtype, seed=0):
        rng = np.random.default_rng(seed)
        return [x.draw(rng, dtype) for x in self.inputs]


@dataclass
class Row:
    name: str
    # Takes the inputs, with floats as float64, and the attributes. Gives an array or a list.
    reference: Callable | None
    cases: list[Case]
    large: Case | None = None  # for the benchmark, beside the first of `cases`
    bad: tuple[Case, ...] = ()  # calls that must raise
    dtypes: tuple[str, ...] = FLOATS
    # The output dtype, or one for each output, where it is not that under test or the `dtype`
    # attribute; or a function of the attributes that gives it.
    result_dtype: str | tuple | Callable | None = None
    # For a gradient that is by design not the derivative: takes (heads, *inputs, **attrs), and
    # gives one gradient for each data input.
    gradient: Callable | None = None
    # Each of these is a reason.
    no_gradient: str = ""
    tested_elsewhere: str = ""  # random or stateful: needs no reference, and only has to run


ROWS: dict[str, Row] = {}


def row(name, reference, *cases, **fields):
    """Add the row of an operator, under any one of its names."""
    assert name not in ROWS, name
    ROWS[name] = Row(name, reference, list(cases), **fields)


def zero_gradient(heads, *inputs, **attrs):
    return [np.zeros_like(x) for x in inputs]


def function(root, name):
    """The function for an operator's full name, in `mx.nd` or `mx.sym`."""
    for namespace in "contrib", "linalg", "image":
        if name.startswith(f"_{namespace}_"):
            return getattr(getattr(root, namespace), name.removeprefix(f"_{namespace}_"))
    return getattr(root._internal if name.startswith("_") else root.op, name)
