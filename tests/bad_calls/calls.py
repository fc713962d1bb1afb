"""Spoils the good calls of the operator table, a few steps at a time.

A call that is nearly right gets past the first checks, and so reaches the kernels.
"""

import math
import random
from dataclasses import dataclass
from functools import cache

import numpy as np
from operator_table import ROWS

from mxlite import _records

DTYPES = ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")
SMALL = (0, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 33, 65)
LARGE = (127, 256, 1024) * 20 + (2**20,)  # within some attributes' limits, and then slow
# Each is beyond the memory of a run. Products and sums of them wrap around in 32 and 64 bits.
HUGE = (2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**40, 2**55, 2**62, 2**62 + 1, 2**63 - 2, 2**63 - 1)
NEGATIVE = (-1, -1, -2, -3, -4, -5, -13, -(2**31), -(2**32), -(2**62), 1 - 2**63, -(2**63))
REALS = (
    *(math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, 100.0, -100.0),
    *(1e-9, 1e-40, 5e-324, 3e9, -3e9, 1e19, -1e19, 3e38, -3e38, 1e300, -1e300),
)
NONSENSE = ("", "None", "x", "()", "(,)", "[[1]]", "1e999", 2**64, 1.5, None, True, (), (None,))
MOST_ELEMENTS = 20_000  # of an input


@dataclass
class Call:
    name: str
    inputs: list[np.ndarray]  # the same object twice stands for the same array twice
    attrs: dict
    train: bool

    def __str__(self):
        inputs = ", ".join(f"{x.dtype}{list(x.shape)}" for x in self.inputs)
        return f"{self.name}({inputs}) {self.attrs}" + " training" * self.train


@cache
def attribute_types(name):
    """Tuning hints have no type, and are left out."""
    attributes = _records.find_record(name)._description["attributes"]
    return {a["name"]: a["type"] for a in attributes if a["type"]}


@cache
def good_inputs(case, dtype):
    return case.draw(dtype)


def resized(x, shape):
    """The same values, repeated or cut. A shape that is too large loses all its elements."""
    shape = list(shape) or [1]
    if math.prod(shape) > MOST_ELEMENTS:
        shape[shape.index(min(shape))] = 0
    if math.prod(extent or 1 for extent in shape) > 2**56 or len(shape) > 12:
        return x
    return np.resize(x, shape) if x.size and all(shape) else np.zeros(shape, x.dtype)


def any_integer(rng):
    return rng.choice(rng.choice((SMALL, SMALL, SMALL, LARGE, HUGE, HUGE, NEGATIVE, NEGATIVE)))


def any_extent(rng):
    return rng.choice(SMALL if rng.random() < 0.85 else HUGE[:6])


def some_inputs(call, rng):
    """The positions of one input, or of all."""
    everything = range(len(call.inputs))
    return [rng.choice(everything)] if everything and rng.random() < 0.6 else everything


# ---- Ways to spoil a call ----


def replace_an_extent_everywhere(call, rng):
    """The inputs and the attributes still agree, so the call often stays valid."""
    old, new = rng.choice([n for x in call.inputs for n in x.shape] or [3]), any_extent(rng)

    def replaced(value):
        if isinstance(value, (tuple, list)):
            return tuple(map(replaced, value))
        return new if type(value) is int and value == old else value

    call.inputs = [resized(x, replaced(x.shape)) for x in call.inputs]
    if rng.random() < 0.7:
        call.attrs = {key: replaced(value) for key, value in call.attrs.items()}


def change_an_axis(call, rng):
    place, extent, added = rng.randrange(-4, 4), any_extent(rng), rng.choice((0, 1, 1, 1, 1, 2, 9))
    removed = 1 if added == 0 else rng.choice((0, 1, 1))
    for i in some_inputs(call, rng):
        shape = list(call.inputs[i].shape)
        axis = place % len(shape)
        shape[axis : axis + removed] = [extent, *[1] * added][:added]
        call.inputs[i] = resized(call.inputs[i], shape)


def change_a_shape(call, rng):
    shape = [any_extent(rng) for _ in range(rng.randint(1, 5))]
    for i in some_inputs(call, rng):
        call.inputs[i] = resized(call.inputs[i], shape)


def change_values(call, rng):
    for i in some_inputs(call, rng):
        x = call.inputs[i] = call.inputs[i].copy()
        for _ in range(rng.randint(1, 3) if x.size else 0):
            is_real = x.dtype.kind == "f" and rng.random() < 0.7
            value = rng.choice(REALS) if is_real else any_integer(rng)
            stride = rng.choice((1, 2, 3, x.size, x.size))
            x.reshape(-1)[rng.randrange(stride) :: stride] = np.array(value).astype(x.dtype)


def change_a_dtype(call, rng):
    dtype = rng.choice(DTYPES)
    for i in some_inputs(call, rng):
        call.inputs[i] = call.inputs[i].astype(dtype)


def change_the_inputs(call, rng):
    """Drops, repeats or replaces one."""
    if call.inputs:
        at = rng.randrange(len(call.inputs))
        call.inputs[at : at + rng.randint(0, 1)] = rng.choices(call.inputs, k=rng.randint(0, 1))


def any_value(kind, old, rng):
    if kind.startswith("one of "):
        return rng.choice(kind.removeprefix("one of ").split(", "))
    if kind.startswith("tuple of "):
        item_kind = kind.removeprefix("tuple of ").strip("()")
        if isinstance(old, (tuple, list)) and old and rng.random() < 0.6:
            at = rng.randrange(len(old))
            return (*old[:at], any_value(item_kind, old[at], rng), *old[at + 1 :])
        length = rng.choice((0, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5, 8, 13))
        if rng.random() < 0.5:
            return (any_value(item_kind, None, rng),) * length
        return tuple(any_value(item_kind, None, rng) for _ in range(length))
    if kind.startswith("bool"):
        return not old if old is not None else rng.random() < 0.6
    if kind.startswith("dtype"):
        return rng.choice(DTYPES)
    if kind == "context":
        return rng.choice(("cpu(1)", "gpu(0)", "cpu(-1)", "cpu_pinned(0)"))
    if kind.startswith("int") and type(old) is int and rng.random() < 0.3:
        return rng.choice((old - 1, old + 1, -old, 2 * old))
    return any_integer(rng) if kind.startswith("int") or rng.random() < 0.2 else rng.choice(REALS)


def change_an_attribute(call, rng):
    if not (kinds := attribute_types(call.name)):
        return change_values(call, rng)
    key, luck = rng.choice(list(kinds)), rng.random()
    old = call.attrs.pop(key, None)
    if luck > 0.04:
        call.attrs[key] = any_value(kinds[key], old, rng) if luck > 0.08 else rng.choice(NONSENSE)


SPOILERS = {
    replace_an_extent_everywhere: 4,
    change_an_axis: 4,
    change_a_shape: 1,
    change_values: 4,
    change_a_dtype: 2,
    change_the_inputs: 1,
    change_an_attribute: 8,
}


def weight(name):
    """An operator with more to get wrong is called more often."""
    return 1 + len(attribute_types(name)) + len(ROWS[name].cases[0].inputs)


def draw(name: str, rng: random.Random) -> Call:
    row = ROWS[name]
    case = rng.choice(row.cases)
    dtype = row.dtypes[0] if rng.random() < 0.6 else rng.choice(row.dtypes)
    train = case.train or rng.random() < 0.3
    call = Call(name, list(good_inputs(case, dtype)), dict(case.attrs), train)
    for spoil in rng.choices(
        list(SPOILERS), list(SPOILERS.values()), k=rng.choice((1, 1, 2, 2, 4))
    ):
        spoil(call, rng)
    return call
