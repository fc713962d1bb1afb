import math

import numpy as np

from .row import Case, Input, positive, row, uniform

BIG = (1000, 1000)
STATISTICS = "test_random.py checks the distribution"

for name, attrs, bad in [
    ("uniform", {"low": 0.25, "high": 2}, {"low": 2, "high": 1}),
    ("normal", {"loc": 1, "scale": 2}, {"scale": -1}),
    ("exponential", {"lam": 2}, {"lam": 0}),
    ("gamma", {"alpha": 2, "beta": 3}, {"alpha": np.nan}),
    ("poisson", {"lam": 4}, {"lam": np.inf}),
    ("negative_binomial", {"k": 3, "p": 0.5}, {"p": 0}),
    ("generalized_negative_binomial", {"mu": 2, "alpha": 0.5}, {"alpha": -1}),
]:
    row(
        f"_random_{name}",
        None,
        Case(shape=(3, 7), **attrs),
        large=Case(shape=BIG, **attrs),
        bad=[Case(**bad), Case(shape=(-1,)), Case(dtype="int32")],
        tested_elsewhere=STATISTICS,
    )
    row(
        f"_random_{name}_like",
        None,
        Case((3, 7), **attrs),
        large=Case(BIG, **attrs),
        bad=[Case((2,), **bad)],
        tested_elsewhere=STATISTICS,
    )
    small, large = ([uniform((n,), x / 2, x) for x in attrs.values()] for n in (3, 1000))
    row(
        f"_sample_{name}",
        None,
        Case(*small, shape=(7,)),
        large=Case(*large, shape=(1000,)),
        bad=[Case(*small, shape=(-1,)), Case(*small, dtype="int32")],
        tested_elsewhere=STATISTICS,
    )

row(
    "_random_randint",
    None,
    Case(low=-2, high=9, shape=(3, 7)),
    large=Case(low=0, high=1000, shape=BIG),
    bad=[Case(low=4, high=4), Case(low=0, high=2**40), Case(low=0, high=2, dtype="float32")],
    tested_elsewhere=STATISTICS,
)
row(
    "_sample_multinomial",
    None,
    Case(uniform((3, 7), 0, 2 / 7), shape=(2,), get_prob=True),
    large=Case(uniform(BIG, 0, 0.002), shape=(10,)),
    bad=[Case(uniform((3,), -2, -1)), Case((2, 0))],
    tested_elsewhere=STATISTICS,
)
row("_shuffle", None, Case((7, 3)), large=Case(BIG), tested_elsewhere=STATISTICS)
row(
    "_sample_unique_zipfian",
    None,
    Case(range_max=20, shape=(2, 5)),
    large=Case(range_max=10**6, shape=(4, 8192)),
    bad=[Case(range_max=3, shape=(1, 4)), Case(range_max=3, shape=(2,))],
    tested_elsewhere=STATISTICS,
)
row(
    "Dropout",
    None,
    Case((3, 7), train=True),
    Case((3, 7), p=0.2, axes=(0,), mode="always"),
    Case((3, 7)),
    large=Case(BIG, train=True),
    bad=[Case((2,), p=1.5), Case((2,), axes=(1,)), Case((2,), mode="never")],
    tested_elsewhere=STATISTICS,
)

gamma = np.vectorize(math.gamma)


def negative_binomial(x, k, p):
    return gamma(x + k) / gamma(x + 1) / gamma(k) * p**k * (1 - p) ** x


def density(name, formula, *ranges, samples=positive):
    def reference(x, *parameters, is_log=False):
        result = formula(x, *[p[..., None] for p in parameters])
        return np.log(result) if is_log else result

    def case(*shape, **attrs):
        return Case(samples(shape), *[uniform(shape[:-1], *span) for span in ranges], **attrs)

    bad = Case(samples((3, 2)), *[uniform((2,), *span) for span in ranges])
    row(
        f"_random_pdf_{name}",
        reference,
        case(3, 7),
        case(2, 2, 3, is_log=True),
        large=case(*BIG),
        bad=[bad],
    )


def counts(shape):
    return Input(lambda rng, dtype: rng.integers(0, 6, shape).astype(dtype), is_data=False)


USUAL = (0.5, 2)
density("uniform", lambda x, low, high: np.ones_like(x) / (high - low), (-1, 0), (3, 4))
density(
    "normal", lambda x, mu, s: np.exp(-(((x - mu) / s) ** 2) / 2) / s / math.tau**0.5, USUAL, USUAL
)
density("gamma", lambda x, a, b: b**a * x ** (a - 1) * np.exp(-b * x) / gamma(a), USUAL, USUAL)
density("exponential", lambda x, lam: lam * np.exp(-lam * x), USUAL)
density("poisson", lambda x, lam: lam**x * np.exp(-lam) / gamma(x + 1), USUAL, samples=counts)
density("negative_binomial", negative_binomial, USUAL, (0.2, 0.8), samples=counts)
density(
    "generalized_negative_binomial",
    lambda x, mu, alpha: negative_binomial(x, 1 / alpha, 1 / (1 + mu * alpha)),
    USUAL,
    USUAL,
    samples=counts,
)


def dirichlet(x, alpha):
    alpha = alpha[..., None, :]
    return (x ** (alpha - 1) / gamma(alpha)).prod(-1) * gamma(alpha.sum(-1))


row(
    "_random_pdf_dirichlet",
    dirichlet,
    Case(uniform((2, 4, 3), 0.1, 0.6), positive((2, 3))),
    large=Case(uniform((100, 1000, 10), 0.05, 0.15), positive((100, 10))),
    bad=[Case(positive((2, 4, 3)), positive((2, 4)))],
)
