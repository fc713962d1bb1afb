import itertools

import numpy as np

from .activation import sigmoid, softmax
from .row import Case, fixed, indices, positive, row, state, uniform


def class_lines(x, multi_output=False, preserve_shape=False, **_):
    """The data as (samples, classes, places)."""
    if multi_output:
        return x.reshape(*x.shape[:2], -1)
    return x.reshape(-1, x.shape[-1], 1) if preserve_shape else x.reshape(len(x), -1, 1)


def softmax_output(x, label, **attrs):
    return softmax(class_lines(x, **attrs), axis=1).reshape(x.shape)


def softmax_output_gradient(heads, x, label, grad_scale=1, normalization="null", **attrs):
    factor = grad_scale * (heads[0] if attrs.get("out_grad") else 1)
    if label.shape == x.shape:
        return [(softmax_output(x, label, **attrs) - label) * factor]
    p = softmax(class_lines(x, **attrs), axis=1)
    samples, classes, places = p.shape
    label, alpha = label.reshape(samples, 1, places), attrs.get("smooth_alpha", 0)
    error = p - np.where(label == np.arange(classes)[:, None], 1 - alpha, alpha / (classes - 1))
    is_valid = label != attrs.get("ignore_label", -1)
    divisor = {"null": places, "batch": label.size, "valid": is_valid.sum()}[normalization]
    error *= is_valid if attrs.get("use_ignore") else 1
    return [error.reshape(x.shape) * factor / divisor]


def regression(name, predict, slope):
    def gradient(heads, x, label, grad_scale=1):
        return [slope(predict(x) - label.reshape(x.shape)) * grad_scale / x[0].size]

    row(
        name,
        lambda x, label, **_: predict(x),
        Case((4, 2, 3), state(uniform((4, 2, 3))), grad_scale=1.5),
        Case((4, 1), state(uniform((4,)))),
        gradient=gradient,
        large=Case((1000, 500), state(uniform((1000, 500)))),
        bad=[Case((4, 3), (3, 4))],
    )


def svm_gradient(heads, x, label, margin=1, regularization_coefficient=1, use_linear=False):
    side = np.where(label[..., None] == np.arange(x.shape[-1]), 1, -1)
    shortfall = np.maximum(margin - side * x, 0)
    return [-side * regularization_coefficient * (shortfall > 0 if use_linear else 2 * shortfall)]


def make_loss_gradient(heads, x, grad_scale=1, valid_thresh=0, normalization="null"):
    divisor = {"null": 1, "batch": x[..., 0].size, "valid": max(1, (x > valid_thresh).sum())}
    return [np.full_like(x, grad_scale / divisor[normalization])]


def sparseness_gradient(heads, x, average, sparseness_target, penalty, momentum):
    average = momentum * average + (1 - momentum) * x.mean(0)
    return [
        heads[0] + penalty * ((1 - sparseness_target) / (1 - average) - sparseness_target / average)
    ]


def ctc_loss(x, label, *lengths, blank_label="first", **uses):
    """Tries every path."""
    lengths, (steps, batch, classes) = list(lengths), x.shape
    blank, padding = (0, 0) if blank_label == "first" else (classes - 1, -1)
    durations = lengths.pop(0) if uses.get("use_data_lengths") else [steps] * batch
    counts = lengths[0] if lengths else [[*labels, padding].index(padding) for labels in label]
    p, totals = softmax(x), np.zeros(batch)
    for n, (duration, count) in enumerate(zip(durations, counts, strict=True)):
        for path in itertools.product(range(classes), repeat=int(duration)):
            if [c for c, _ in itertools.groupby(path) if c != blank] == [*label[n, : int(count)]]:
                totals[n] += p[np.arange(len(path)), n, path].prod()
    return -np.log(totals)


row(
    "SoftmaxOutput",
    softmax_output,
    Case((4, 10), indices(4, 10)),
    Case((4, 5), state(uniform((4, 5), 0, 1)), grad_scale=2, out_grad=True),
    Case((4, 2, 3), indices(4, 6, "int32"), normalization="batch", smooth_alpha=0.2),
    Case((9, 3), indices(9, 3, low=-1), normalization="valid", out_grad=True),
    Case((2, 3, 4, 5), indices((2, 4, 5), 3), multi_output=True, smooth_alpha=0.1),
    Case(
        (2, 3, 20),
        indices((2, 20), 3),
        multi_output=True,
        use_ignore=True,
        ignore_label=1,
        normalization="valid",
    ),
    Case((2, 3, 4), indices((2, 3), 4), preserve_shape=True, normalization="batch"),
    gradient=softmax_output_gradient,
    large=Case((1024, 1000), indices(1024, 1000)),
    bad=[Case((4, 10), indices(5, 10)), Case((4,), indices(4, 1), multi_output=True)],
)
regression("LinearRegressionOutput", lambda x: x, lambda error: error)
regression("LogisticRegressionOutput", sigmoid, lambda error: error)
regression("MAERegressionOutput", lambda x: x, np.sign)
row(
    "SVMOutput",
    lambda x, label, **_: x,
    Case((4, 10), indices(4, 10), margin=0.5),
    Case((4, 10), indices(4, 10), margin=0.5, regularization_coefficient=3, use_linear=True),
    gradient=svm_gradient,
    large=Case((1024, 1000), indices(1024, 1000)),
    bad=[Case((4, 10), indices(5, 10))],
)
row(
    "MakeLoss",
    lambda x, **_: x,
    Case((4, 5), grad_scale=2),
    Case((4, 2, 5), normalization="batch"),
    Case((4, 5), normalization="valid", valid_thresh=0.25),
    gradient=make_loss_gradient,
    large=Case((1000, 1000), normalization="valid"),
)
row("make_loss", lambda x: x, Case((4, 5)), gradient=make_loss_gradient, large=Case((1000, 1000)))
row(
    "softmax_cross_entropy",
    lambda x, label: -np.log(softmax(x)[np.arange(len(x)), label.astype(int)]).sum(),
    Case((4, 10), indices(4, 10)),
    large=Case((1024, 1000), indices(1024, 1000)),
    bad=[Case((2, 3), fixed([0, 3])), Case((2, 3), fixed([0, np.nan])), Case((2, 3), fixed([0]))],
)
row(
    "IdentityAttachKLSparseReg",
    lambda x, average, **_: x,
    Case(
        uniform((4, 5), 0.1, 0.9),
        state(uniform(5, 0.3, 0.7)),
        sparseness_target=0.2,
        penalty=0.5,
        momentum=1,
    ),
    gradient=sparseness_gradient,
    bad=[Case((4, 5), (4,))],
)
row(
    "CTCLoss",
    ctc_loss,
    Case((5, 3, 3), fixed([[1, 1, 2], [2, 0, 0], [0, 0, 0]])),
    Case(
        (4, 2, 3),
        fixed([[0, 1], [1, -1]]),
        fixed([3, 4]),
        blank_label="last",
        use_data_lengths=True,
    ),
    Case((4, 2, 3), fixed([[2, 1], [1, 1]], "int32"), fixed([1, 2]), use_label_lengths=True),
    large=Case((200, 32, 40), indices((32, 30), 40, low=1)),
    bad=[
        Case((4, 1, 3), fixed([[3]])),
        Case((4, 1, 3), fixed([[1], [1]])),
        Case((4, 1, 3), fixed([[1]]), fixed([5]), use_data_lengths=True),
        Case((4, 1, 3), fixed([[1]]), fixed([2]), use_label_lengths=True),
    ],
)


def hawkesll(rate, alpha, beta, state, lags, marks, lengths, max_time):
    """Sums over all pairs of events."""
    totals, final = np.zeros(len(rate)), np.zeros_like(state)
    for n, k in np.ndindex(rate.shape):
        count = int(lengths[n])
        times = np.cumsum(lags[n, :count])[marks[n, :count] == k]
        ends = np.append(times, max_time[n])
        kicks = np.tril(np.exp(-beta[k] * (ends[:, None] - times)), -1).sum(axis=1)
        memory = state[n, k] * np.exp(-beta[k] * ends) + kicks
        final[n, k] = memory[-1]
        expected = rate[n, k] * max_time[n] + alpha[k] * (state[n, k] + len(times) - memory[-1])
        totals[n] += np.log(rate[n, k] + alpha[k] * beta[k] * memory[:-1]).sum() - expected
    return [totals, final]


def hawkes_case(samples, events, kinds, marks=None, lengths=None):
    return Case(
        *map(positive, [(samples, kinds), kinds, kinds, (samples, kinds)]),
        uniform((samples, events), 0, 0.5),
        marks or indices((samples, events), kinds, "int32"),
        lengths or indices(samples, events + 1),
        uniform(samples, events / 2, events / 2 + 1),
    )


row(
    "_contrib_hawkesll",
    hawkesll,
    hawkes_case(3, 5, 2, lengths=fixed([5, 0, 3])),
    hawkes_case(4, 7, 3),
    large=hawkes_case(64, 200, 8),
    bad=[hawkes_case(1, 1, 2, fixed([[2]]), fixed([1])), hawkes_case(1, 1, 2, lengths=fixed([2]))],
)
