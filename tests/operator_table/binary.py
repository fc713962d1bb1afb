import numpy as np

from .row import FLOATS, NUMBERS, Case, positive, row, uniform

BIG = (1000, 1000)


def binary(same_shape, broadcast, scalar, reverse, formula, draw=uniform, dtypes=NUMBERS):
    def call(a, b):
        return Case(draw(a), draw(b))

    row(
        same_shape,
        formula,
        call((3, 7), (3, 7)),
        large=call(BIG, BIG),
        bad=[call((3, 7), (1, 7))],
        dtypes=dtypes,
    )
    row(
        broadcast,
        formula,
        call((3, 1, 5), (1, 4, 5)),
        call((2, 19), (2, 1)),
        call((1,), (2, 3)),
        large=call(BIG, (1, 1000)),
        bad=[call((3, 7), (2, 7))],
        dtypes=dtypes,
    )
    small, large = Case(draw((3, 7)), scalar=3), Case(draw(BIG), scalar=3)
    row(scalar, lambda x, scalar: formula(x, scalar), small, large=large, dtypes=dtypes)
    if reverse:
        row(reverse, lambda x, scalar: formula(scalar, x), small, large=large, dtypes=dtypes)


binary("elemwise_add", "broadcast_add", "_plus_scalar", None, np.add)
binary("elemwise_sub", "broadcast_sub", "_minus_scalar", "_rminus_scalar", np.subtract)
binary("elemwise_mul", "broadcast_mul", "_mul_scalar", None, np.multiply)
binary("elemwise_div", "broadcast_div", "_div_scalar", "_rdiv_scalar", np.divide, positive)
binary("_mod", "broadcast_mod", "_mod_scalar", "_rmod_scalar", np.mod, positive)
binary("_power", "broadcast_power", "_power_scalar", "_rpower_scalar", np.power, positive)
binary("_hypot", "broadcast_hypot", "_hypot_scalar", None, np.hypot, dtypes=FLOATS)
for name, formula in {
    "maximum": np.maximum,
    "minimum": np.minimum,
    "equal": np.equal,
    "not_equal": np.not_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "lesser": np.less,
    "lesser_equal": np.less_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}.items():
    binary(f"_{name}", f"broadcast_{name}", f"_{name}_scalar", None, formula)
