"""Metrics, against scikit-learn's."""

import json

import numpy as np
import pytest
from sklearn import metrics as reference

from mxlite import metric, nd

RNG = np.random.default_rng(0)
CLASSES, CHANCES = RNG.integers(0, 4, 60), RNG.dirichlet(np.ones(4), 60)
BITS, ODDS = RNG.integers(0, 2, 60), RNG.dirichlet(np.ones(2), 60)
TARGETS, GUESSES = RNG.normal(size=(2, 60)).astype("float32") + 100
MICRO = {"average": "micro"}

# Each gives this value however the samples are divided into equal batches.
ROWS = [
    ("acc", {}, CLASSES, CHANCES, reference.accuracy_score(CLASSES, CHANCES.argmax(1))),
    ("top_k_acc", {"top_k": 2}, CLASSES, CHANCES, reference.top_k_accuracy_score(CLASSES, CHANCES)),
    ("ce", {}, CLASSES, CHANCES, reference.log_loss(CLASSES, CHANCES)),
    ("nll_loss", {}, CLASSES, CHANCES, reference.log_loss(CLASSES, CHANCES)),
    (
        "perplexity",
        {"ignore_label": None},
        CLASSES,
        CHANCES,
        np.exp(reference.log_loss(CLASSES, CHANCES)),
    ),
    ("pcc", {}, CLASSES, CHANCES, reference.matthews_corrcoef(CLASSES, CHANCES.argmax(1))),
    ("f1", MICRO, BITS, ODDS, reference.f1_score(BITS, ODDS.argmax(1))),
    ("mcc", MICRO, BITS, ODDS, reference.matthews_corrcoef(BITS, ODDS.argmax(1))),
    ("pearsonr", MICRO, TARGETS, GUESSES, np.corrcoef(TARGETS, GUESSES)[0, 1]),
    ("mae", {}, TARGETS, GUESSES[:, None], reference.mean_absolute_error(TARGETS, GUESSES)),
    ("mse", {}, TARGETS, GUESSES, reference.mean_squared_error(TARGETS, GUESSES)),
    ("loss", {}, TARGETS, GUESSES, GUESSES.mean()),
]


@pytest.mark.parametrize(
    ("name", "options", "labels", "preds", "value"), ROWS, ids=[r[0] for r in ROWS]
)
@pytest.mark.parametrize("size", [1, 20, 60])
def test_value_is_that_of_all_samples(name, options, labels, preds, value, size):
    measure = metric.create(json.dumps(metric.create(name, **options).get_config()))
    assert np.isnan(measure.get()[1])
    for start in range(0, 60, size):
        measure.update(
            [nd.array(labels[start : start + size])], [nd.array(preds[start : start + size])]
        )
    assert measure.get()[1] == pytest.approx(value, rel=1e-5)
    measure.reset_local()
    assert np.isnan(measure.get()[1])
    assert measure.get_global()[1] == pytest.approx(value, rel=1e-5)
    measure.reset()
    assert np.isnan(measure.get_global()[1])


def test_macro_averages_are_means_over_batches():
    f1, rmse = metric.F1(), metric.RMSE()
    for part in slice(0, 10), slice(10, 60):
        f1.update(nd.array(BITS[part]), nd.array(ODDS[part]))
    scores = [reference.f1_score(BITS[p], ODDS[p].argmax(1)) for p in (slice(10), slice(10, 60))]
    assert f1.get()[1] == pytest.approx(np.mean(scores))
    rmse.update([nd.array([0, 0]), nd.array([0])], [nd.array([3, 3]), nd.array([1])])
    assert rmse.get() == ("rmse", 2)


def test_top_k_gives_no_credit_for_ties_or_nan():
    measure = metric.TopKAccuracy(2)
    measure.update(nd.array([0, 1, 2, 3, 0]), nd.array([[1] * 4] * 4 + [[np.nan] * 4]))
    assert measure.get() == ("top_k_accuracy_2", 0.4)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8"])
@pytest.mark.parametrize("top_k", [1, 3, 9])
def test_top_k_follows_a_stable_sort(dtype, top_k):
    rng = np.random.default_rng(top_k)
    scores, labels = rng.integers(0, 4, (200, 7)), rng.integers(-1, 8, 200)
    best = np.argsort(-scores, kind="stable")[:, :top_k]
    for convert in np.array, nd.array:
        measure = metric.TopKAccuracy(top_k)
        measure.update(convert(labels), convert(scores, dtype=dtype))
        assert measure.get()[1] == (best == labels[:, None]).any(axis=1).mean()


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
def test_errors_neither_wrap_nor_overflow(rows, dtype):
    labels, preds = np.full(rows, 2), np.tile([0, 255], (rows, 1))
    for measure, wanted in (metric.MAE(), 127.5), (metric.MSE(), (4 + 253**2) / 2):
        measure.update(nd.array(labels, dtype=dtype), nd.array(preds, dtype=dtype))
        assert measure.get()[1] == pytest.approx(wanted)


def test_perplexity_leaves_out_the_ignored_label():
    measure = metric.Perplexity(ignore_label=-1)
    measure.update(nd.array([[1, -1]]), nd.array([[0.75, 0.25], [0, 1]]))
    assert measure.get()[1] == pytest.approx(4)


def test_composite_of_names_functions_and_subclasses():
    class Count(metric.EvalMetric):
        def update(self, labels, preds):
            self.sum_metric += len(preds)
            self.num_inst += 1

    chosen = metric.MAE(output_names=["b"], label_names=["y"])
    measure = metric.create(
        [chosen, Count("count"), metric.np(lambda y, p: (p.sum(), 2), None, True)]
    )
    measure.update_dict({"y": nd.array([1])}, {"a": nd.array([6]), "b": nd.array([3])})
    assert measure.get() == (["mae", "count", "custom(<lambda>)"], [2, 2, 3])


@pytest.mark.parametrize(
    ("name", "labels", "preds"),
    [
        ("acc", [[0, 1]], [[[1, 0]]]),
        ("acc", [[0], [1]], [[[1, 0]]]),
        ("ce", [[2]], [[[0.5, 0.5]]]),
        ("f1", [[0, 1, 2]], [np.eye(3)]),
        ("pearsonr", [[0, 1]], [[[0], [1]]]),
    ],
)
def test_bad_batches_are_refused_and_not_counted(name, labels, preds):
    measure = metric.create(name)
    with pytest.raises((ValueError, IndexError)):
        measure.update([*map(nd.array, labels)], [*map(nd.array, preds)])
    assert measure.num_inst == 0


@pytest.mark.parametrize("name", ["mae", "ce", "top_k_accuracy"])
def test_numpy_labels_may_have_a_dtype_that_arrays_lack(name):
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(4, size=600), nd.array(rng.random((600, 4)))
    values = []
    for given in labels.astype(np.int16), nd.array(labels):
        found = metric.create(name, **({"top_k": 2} if "top_k" in name else {}))
        found.update([given], [scores])
        values.append(found.get()[1])
    assert values[0] == pytest.approx(values[1])
