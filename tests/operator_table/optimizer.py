"""The update operators. These rows check the new weights; test_optimizer.py checks the states."""

import numpy as np

from .row import FLOATS, Case, Input, fixed, positive, row, uniform

SHAPE, LARGE = (3, 23), (1024, 1024)
NO_GRADIENT = "an update is not differentiated"
COMMON = {"lr": 0.1, "wd": 0.05, "rescale_grad": 1.5, "clip_gradient": 0.8}


def wide(spec):
    """Stays float32 whatever the dtype under test, as the states of the mp forms do."""
    return Input(lambda rng, _: spec.draw(rng, "float32"))


def scaled(g, rescale_grad=1, clip_gradient=-1, decay=0):
    g = g * rescale_grad + decay
    return g if clip_gradient < 0 else np.clip(g, -clip_gradient, clip_gradient)


def bounded(w, clip_weights):
    return scaled(w, clip_gradient=clip_weights)


def sgd(w, g, lr, wd=0, **scaling):
    return w - lr * (scaled(g, **scaling) + wd * w)


def sgd_mom(w, g, mom, momentum=0, **attrs):
    return sgd(w, g, **attrs) + momentum * mom


def nag(w, g, mom, momentum=0, **attrs):
    step = sgd(w, g, **attrs) - w
    return w + step + momentum * (momentum * mom + step)


def signsgd(w, g, lr, wd=0, **_):
    return w - lr * (np.sign(g) + wd * w)


def signum(w, g, mom, lr, momentum=0, wd=0, wd_lh=0, **scaling):
    mom = momentum * mom - (1 - momentum) * (scaled(g, **scaling) + wd * w)
    return (1 - lr * wd_lh) * w + lr * np.sign(mom)


def adam_direction(g, mean, var, beta1=0.9, beta2=0.999, epsilon=1e-8, t=np.inf):
    mean = (beta1 * mean + (1 - beta1) * g) / (1 - beta1**t)
    var = (beta2 * var + (1 - beta2) * g * g) / (1 - beta2**t)
    return mean / (np.sqrt(var) + epsilon)


def adam(w, g, mean, var, lr, wd, rescale_grad, clip_gradient, **decays):
    g = scaled(g, rescale_grad, clip_gradient, wd * w)
    return w - lr * adam_direction(g, mean, var, **decays)


def adamw(w, g, mean, var, scale, lr, eta, wd, clip_gradient):
    return w - eta * (lr * adam_direction(scaled(g, scale, clip_gradient), mean, var) + wd * w)


def rmsprop(w, g, n, lr, wd, clip_weights, **scaling):
    g = scaled(g, decay=wd * w, **scaling)
    return bounded(w - lr * g / np.sqrt(0.95 * n + 0.05 * g * g + 1e-8), clip_weights)


def rmspropalex(w, g, n, mean, delta, lr, wd, **scaling):
    g = scaled(g, decay=wd * w, **scaling)
    variance = 0.95 * n + 0.05 * g * g - (0.95 * mean + 0.05 * g) ** 2
    return w + 0.9 * delta - lr * g / np.sqrt(variance + 1e-8)


def ftrl(w, g, z, n, lr, wd, lamda1, **scaling):
    g = scaled(g, **scaling)
    root = np.sqrt(n + g * g)
    z = z + g - (root - np.sqrt(n)) * w / lr
    return -np.sign(z) * np.maximum(abs(z) - lamda1, 0) / ((1 + root) / lr + wd)


def ftml(w, g, d, v, z, lr, t, wd, clip_grad):
    g = scaled(g, 1, clip_grad, wd * w)
    next_d = (1 - 0.6**t) / lr * (np.sqrt((0.999 * v + 0.001 * g * g) / (1 - 0.999**t)) + 1e-8)
    return -(0.6 * z + 0.4 * g - (next_d - 0.6 * d) * w) / next_d


def lamb_direction(w, g, mean, var, t, wd, bias_correction=True):
    return adam_direction(g, mean, var, epsilon=1e-6, t=t if bias_correction else np.inf) + wd * w


def lamb_step(w, g, r1, r2, lr, upper_bound=np.inf):
    return w - lr * np.minimum(r1, upper_bound) / r2 * g


def lamb(w, g, mean, var, lr, **attrs):
    direction = lamb_direction(w, g, mean, var, **attrs)
    return lamb_step(w, direction, np.linalg.norm(w), np.linalg.norm(direction), lr)


def from_master(rule, position):
    """The rule of an mp form, whose float32 weight is at this position."""
    return lambda _, *rest, **attrs: rule(
        rest[position - 1], *rest[: position - 1], *rest[position:], **attrs
    )


def arrays(states, shape, is_mp):
    own = [make(shape) for make in states]
    return [shape, shape, *(map(wide, [*own, uniform(shape)]) if is_mp else own)]


def single(name, rule, states, *extra, is_mp=False, result_dtype=None, **attrs):
    inputs = arrays(states, SHAPE, is_mp)
    row(
        name,
        from_master(rule, 2 + len(states)) if is_mp else rule,
        Case(*inputs, *extra, **attrs),
        large=Case(*arrays(states, LARGE, is_mp), *extra, **attrs),
        bad=(Case((3, 22), *inputs[1:], *extra, **attrs), Case(*inputs, *extra)),
        dtypes=("float16", "float32") if is_mp else FLOATS,
        result_dtype=result_dtype,
        no_gradient=NO_GRADIENT,
    )


PLURALS = {"lrs": "lr", "learning_rates": "lr", "wds": "wd", "etas": "eta", "step_count": "t"}


def multi(name, rule, states, *extra, is_mp=False, count_key="num_weights", **attrs):
    """For two weights. Two `extra` inputs are the rates; one is AdamW's scale."""
    width = 2 + len(states) + is_mp
    rule = from_master(rule, width - 1) if is_mp else rule

    def reference(*inputs, **given):
        last = inputs[2 * width :]
        if len(last) == 2:
            given, last = given | {"lrs": last[0], "wds": last[1]}, ()
        del given[count_key]
        return [
            rule(
                *inputs[i * width : (i + 1) * width],
                *last,
                **{
                    PLURALS.get(key, key): x[i] if key in PLURALS else x for key, x in given.items()
                },
            )
            for i in range(2)
        ]

    def case(shape, count=2):
        inputs = *arrays(states, shape, is_mp), *arrays(states, (5,), is_mp), *extra
        return Case(*inputs, **attrs, **{count_key: count})

    dtypes = ("float16", "float32") if is_mp else FLOATS
    bad = case(SHAPE, 1), case(SHAPE, 3), case(SHAPE, -1)
    row(
        name,
        reference,
        case(SHAPE),
        large=case(LARGE),
        bad=bad,
        dtypes=dtypes,
        no_gradient=NO_GRADIENT,
    )


MOMENTS = uniform, positive
SCALE = fixed([1.5], "float32")
RATES = {"lrs": (0.1, 0.2), "wds": (0.05, 0)}
RATE_ARRAYS = [fixed(values, "float32") for values in RATES.values()]

for mp, options in ("", {}), ("mp_", {"is_mp": True}):
    single(f"{mp}sgd_update", sgd, (), **options, **COMMON)
    single(f"{mp}sgd_mom_update", sgd_mom, (uniform,), momentum=0.9, **options, **COMMON)
    single(f"{mp}nag_mom_update", nag, (uniform,), momentum=0.9, **options, **COMMON)
    for name, rule, states, own in (
        ("sgd", sgd, (), {}),
        ("sgd_mom", sgd_mom, (uniform,), {"momentum": 0.9}),
    ):
        own = {"rescale_grad": 1.5, "clip_gradient": 0.8, **own, **options}
        multi(f"multi_{mp}{name}_update", rule, states, **RATES, **own)
        multi(f"preloaded_multi_{mp}{name}_update", rule, states, *RATE_ARRAYS, **own)
    own = {"clip_gradient": 0.8, **options}
    single(f"_{mp}adamw_update", adamw, MOMENTS, SCALE, lr=0.1, eta=0.5, wd=0.05, **own)
    multi(f"_multi_{mp}adamw_update", adamw, MOMENTS, SCALE, etas=(0.5, 1), **RATES, **own)
    own = {"result_dtype": "float32" if mp else None, "bias_correction": not mp, **options}
    single(f"{mp}lamb_update_phase1", lamb_direction, MOMENTS, t=3, wd=0.05, **own)
    own = {"learning_rates": (0.1, 0.2), "wds": (0.05, 0), "step_count": (1, 4), **options}
    multi(f"_multi_{mp}lamb_update", lamb, MOMENTS, count_key="num_tensors", **own)

single("signsgd_update", signsgd, (), **COMMON)
single("signum_update", signum, (uniform,), momentum=0.9, wd_lh=0.2, **COMMON)
single("adam_update", adam, MOMENTS, beta1=0.7, beta2=0.8, epsilon=0.01, **COMMON)
single("rmsprop_update", rmsprop, (positive,), clip_weights=0.7, **COMMON)
single(
    "rmspropalex_update",
    rmspropalex,
    (positive, lambda s: uniform(s, -0.5, 0.5), uniform),
    **COMMON,
)
single("ftrl_update", ftrl, MOMENTS, lamda1=0.5, **COMMON)
single("ftml_update", ftml, (positive, positive, uniform), lr=0.1, t=3, wd=0.05, clip_grad=0.8)

NORM = positive((1,))
row(
    "lamb_update_phase2",
    lamb_step,
    Case(SHAPE, SHAPE, NORM, NORM, lr=0.1),
    Case(SHAPE, SHAPE, NORM, NORM, lr=0.1, upper_bound=0.25),
    large=Case(LARGE, LARGE, NORM, NORM, lr=0.1),
    bad=(Case(SHAPE, SHAPE, (0,), NORM, lr=0.1),),
    no_gradient=NO_GRADIENT,
)
row(
    "mp_lamb_update_phase2",
    from_master(lamb_step, 4),
    Case(SHAPE, *map(wide, (uniform(SHAPE), NORM, NORM, uniform(SHAPE))), lr=0.1),
    large=Case(LARGE, *map(wide, (uniform(LARGE), NORM, NORM, uniform(LARGE))), lr=0.1),
    dtypes=("float16", "float32"),
    no_gradient=NO_GRADIENT,
)
row(
    "_contrib_group_adagrad_update",
    lambda w, g, h, lr: w - lr * g / np.sqrt(h + (g * g).mean(1, keepdims=True) + 1e-5),
    Case(SHAPE, SHAPE, positive((3, 1)), lr=0.1),
    bad=(Case(SHAPE, SHAPE, (4, 1), lr=0.1), Case((3,), (3,), (3,), lr=0.1)),
    no_gradient=NO_GRADIENT,
)
row(
    "multi_lars",
    lambda lrs, w2, g2, wds, eta, eps: lrs * eta * w2**0.5 / (g2**0.5 + wds * w2**0.5 + eps),
    Case(*[positive((19,))] * 4, eta=0.1, eps=0.01),
    large=Case(*[positive((1 << 16,))] * 4, eta=0.1, eps=0.01),
    bad=(Case((3,), (3,), (3,), (4,), eta=0.1, eps=0.01),),
    no_gradient=NO_GRADIENT,
)
row(
    "multi_sum_sq",
    lambda *xs, num_arrays: np.array([np.sum(x * x) for x in xs]),
    Case(SHAPE, (1,), (40_000,), num_arrays=3),
    large=Case(LARGE, LARGE, num_arrays=2),
    bad=(Case(SHAPE, num_arrays=2),),
    dtypes=("float32", "float16"),
    result_dtype="float32",
    no_gradient=NO_GRADIENT,
)


def all_finite(*xs, **_):
    return np.float64(all(np.isfinite(x).all() for x in xs))


CHECKED = [uniform(SHAPE), fixed([1, np.inf]), fixed([np.nan, 0]), fixed([6e4, -6e4])]
VERDICT = {"result_dtype": "float32", "no_gradient": "it gives a verdict"}
row("all_finite", all_finite, *map(Case, CHECKED), large=Case(LARGE), **VERDICT)
row(
    "multi_all_finite",
    all_finite,
    *(Case(SHAPE, x, num_arrays=2) for x in CHECKED),
    large=Case(LARGE, LARGE, num_arrays=2),
    **VERDICT,
)

IN_PLACE = "it only changes its inputs; see test_optimizer.py"
row("reset_arrays", None, Case(SHAPE, (2,), num_arrays=2), tested_elsewhere=IN_PLACE)
STEP_RATES = fixed([[0.1], [0], [1]], "float64")
row(
    "_optimizer_step",
    None,
    Case(STEP_RATES, SHAPE, SHAPE, SHAPE, rule="sgd_mom"),
    bad=(Case(STEP_RATES, SHAPE, SHAPE, rule="adam"), Case(STEP_RATES, SHAPE, (2,))),
    tested_elsewhere=IN_PLACE,
)
