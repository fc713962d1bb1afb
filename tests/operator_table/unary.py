import math
from statistics import NormalDist

import numpy as np

from .row import FLOATS, NUMBERS, Case, fixed, indices, row, uniform


def unary(name, reference, low=-2.0, high=2.0, dtypes=FLOATS, **fields):
    small, large = (Case(uniform(shape, low, high)) for shape in [(3, 7), (1000, 1000)])
    row(name, reference, small, large=large, dtypes=dtypes, **fields)


unary("negative", np.negative, dtypes=NUMBERS)
unary("sign", np.sign, dtypes=NUMBERS)
unary("abs", np.abs, dtypes=NUMBERS)
unary("floor", np.floor, dtypes=NUMBERS)
unary("square", np.square, dtypes=NUMBERS)
unary("sqrt", np.sqrt, low=0.1)
unary("exp", np.exp)
unary("log", np.log, low=0.1)
unary("relu", lambda x: np.maximum(x, 0), dtypes=NUMBERS)
unary("sigmoid", lambda x: 1 / (1 + np.exp(-x)))
unary("tanh", np.tanh)
unary("softsign", lambda x: x / (1 + abs(x)))
unary("reciprocal", np.reciprocal, low=0.1)
unary("rsqrt", lambda x: x**-0.5, low=0.1)
unary("cbrt", np.cbrt)
unary("rcbrt", lambda x: 1 / np.cbrt(x))
for name in "expm1", "sin", "cos", "arctan", "sinh", "cosh", "arcsinh", "degrees", "radians":
    unary(name, getattr(np, name))
for name in "log1p", "log2", "log10":
    unary(name, getattr(np, name), low=0.1)
for name in "tan", "arcsin", "arccos", "arctanh":
    unary(name, getattr(np, name), low=-0.9, high=0.9)
unary("arccosh", np.arccosh, low=1.1)
unary("erf", np.vectorize(math.erf))
unary("erfinv", np.vectorize(lambda x: NormalDist(0, 0.5**0.5).inv_cdf((x + 1) / 2)), -0.9, 0.9)
unary("gamma", np.vectorize(math.gamma), high=4)
unary("gammaln", np.vectorize(math.lgamma), high=9)


def round_away(x):
    return np.sign(x) * np.floor(abs(x) + 0.5)


def straight_through(heads, x):
    return heads


unary("ceil", np.ceil, dtypes=NUMBERS)
unary("trunc", np.trunc, dtypes=NUMBERS)
unary("fix", np.trunc, dtypes=NUMBERS)
unary("round", round_away, dtypes=NUMBERS)
unary("rint", lambda x: np.ceil(x - 0.5), dtypes=NUMBERS)
unary("_contrib_round_ste", round_away, dtypes=NUMBERS, gradient=straight_through)
unary("_contrib_sign_ste", np.sign, dtypes=NUMBERS, gradient=straight_through)

SMALL, BIG = uniform((3, 7), -2, 2), (1000, 1000)
SPECIAL = Case(fixed([0, -1, np.nan, np.inf, -np.inf, 2.5]))
row("logical_not", np.logical_not, SPECIAL, large=Case(BIG))
for name in "isnan", "isinf", "isfinite":
    row(f"_contrib_{name}", getattr(np, name), SPECIAL, large=Case(BIG))

row(
    "clip",
    lambda x, a_min, a_max: np.clip(x, a_min, a_max),
    Case(SMALL, a_min=-1, a_max=1),
    Case(SMALL, a_min=0, a_max=np.inf),
    large=Case(BIG, a_min=0, a_max=0.5),
    bad=[Case(SMALL, a_min=0), Case(indices((2,), 3, "int32"), a_min=0, a_max=0.5)],
    dtypes=NUMBERS,
)
row(
    "hard_sigmoid",
    lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    Case(SMALL),
    Case(SMALL, alpha=0.75, beta=0.25),
    large=Case(BIG),
)


def smooth_l1(x, scalar=1):
    return np.where(abs(x) < scalar**-2, (scalar * x) ** 2 / 2, abs(x) - 0.5 * scalar**-2)


row("smooth_l1", smooth_l1, Case(SMALL, scalar=1.5), Case(SMALL), large=Case(BIG, scalar=1.5))
row(
    "_contrib_quadratic",
    lambda x, a=0, b=0, c=0: a * x**2 + b * x + c,
    Case(SMALL, a=2, b=-1, c=3),
    Case(SMALL, b=2),
    large=Case(BIG, a=2, b=-1, c=3),
    dtypes=NUMBERS,
)
row("_contrib_div_sqrt_dim", lambda x: x / x.shape[-1] ** 0.5, Case(SMALL), large=Case(BIG))
row(
    "_contrib_gradientmultiplier",
    lambda x, scalar: x,
    Case(SMALL, scalar=-1.5),
    large=Case(BIG, scalar=-1.5),
    gradient=lambda heads, x, scalar: [heads[0] * scalar],
)
row(
    "add_n",
    lambda *terms: sum(terms),
    Case(SMALL, SMALL, SMALL),
    Case(SMALL),
    Case(*[(2100,)] * 4),
    large=Case(BIG, BIG, BIG),
    bad=[Case((2, 3), (3, 2)), Case()],
    dtypes=NUMBERS,
)
row(
    "where",
    lambda condition, x, y: np.where(condition.T, x.T, y.T).T,
    Case(indices((3, 7), 2), SMALL, SMALL),
    Case(indices((3,), 2, "int32", low=-1), SMALL, SMALL),
    Case(indices((9,), 2, "uint8"), (9, 2, 70), (9, 2, 70)),
    large=Case(indices(BIG, 2), BIG, BIG),
    bad=[Case((7,), SMALL, SMALL), Case((3, 1), SMALL, SMALL), Case(SMALL, SMALL, (3, 1))],
    dtypes=NUMBERS,
)
