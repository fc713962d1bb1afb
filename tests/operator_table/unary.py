import numpy as np

from .row import FLOATS, NUMBERS, Case, row, uniform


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
