"""The metrics that are a function of sums over many samples, and not a mean of each one's score."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..base import MXValueError
from .base import EvalMetric, Names, alias, as_numpy, check_label_shapes, pairs, register
from .means import predicted_classes


class _Pooled(EvalMetric):
    """The "micro" average scores all samples together, and "macro" takes the mean over batches."""

    average = "micro"
    _local: Any
    _global: Any

    def _set_average(self, average: str) -> None:
        if average not in ("macro", "micro"):
            raise MXValueError(f"average must be macro or micro, not {average!r}")
        self.average = average
        if average != "macro":
            self._kwargs["average"] = average

    def _summary(self, label: Any, pred: Any) -> Any:
        """Sums that can be joined by their `merged`, and have a `total_examples`."""
        raise NotImplementedError

    def _score(self, summary: Any) -> float:
        raise NotImplementedError

    def update(self, labels: Any, preds: Any) -> None:
        batch = reduce(_merged, [self._summary(*pair) for pair in pairs(labels, preds)], None)
        if batch is None:
            return
        if self.average == "macro":
            self._add(self._score(batch), 1)
            return
        self._local, self._global = _merged(self._local, batch), _merged(self._global, batch)
        self.num_inst, self.global_num_inst = (
            self._local.total_examples,
            self._global.total_examples,
        )
        self.sum_metric = self._score(self._local) * self.num_inst
        self.global_sum_metric = self._score(self._global) * self.global_num_inst

    def reset(self) -> None:
        super().reset()
        self._local = self._global = None

    def reset_local(self) -> None:
        super().reset_local()
        self._local = None


def _merged(first: Any, second: Any) -> Any:
    return second if first is None else first.merged(second)


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


class _Outcomes(NamedTuple):
    """Counts of a binary classifier's results."""

    true_negatives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_positives: int = 0

    def merged(self, other: _Outcomes) -> _Outcomes:
        return _Outcomes(*(a + b for a, b in zip(self, other, strict=True)))

    @property
    def total_examples(self) -> int:
        return sum(self)

    @property
    def precision(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def fscore(self) -> float:
        return _ratio(2 * self.precision * self.recall, self.precision + self.recall)

    def matthewscc(self) -> float:
        tn, fp, fn, tp = self
        return _ratio(tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


class _Binary(_Pooled):
    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._set_average(average)

    @property
    def metrics(self) -> _Outcomes:
        """The counts behind a "micro" average, with their `precision` and `recall`."""
        return self._local or _Outcomes()

    def _summary(self, label: Any, pred: Any) -> _Outcomes:
        label, pred = predicted_classes(label, pred)
        if label.size and np.any((label != label.min()) & (label != label.max())):
            raise MXValueError(f"{self.name} is for two classes, but the labels have more")
        return _Outcomes(*np.bincount(2 * (label == 1) + (pred == 1), minlength=4).tolist())


@register
class F1(_Binary):
    """The harmonic mean of precision and recall, for the class 1 of two."""

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, summary: _Outcomes) -> float:
        return summary.fscore


@register
class MCC(_Binary):
    """Matthews' correlation coefficient, for two classes."""

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, summary: _Outcomes) -> float:
        return summary.matthewscc()


def _correlation(covariance: float, variances: tuple[float, float]) -> float:
    return covariance / math.sqrt(math.prod(variances)) if min(variances) > 0 else math.nan


class _ClassCounts(NamedTuple):
    total_examples: int
    hits: int
    counts: np.ndarray  # of each class among the labels, and among the predictions

    def merged(self, other: _ClassCounts) -> _ClassCounts:
        narrow, wide = sorted((self.counts, other.counts), key=np.size)
        counts = wide.copy()
        counts[:, : narrow.shape[1]] += narrow
        total = self.total_examples + other.total_examples
        return _ClassCounts(total, self.hits + other.hits, counts)


@register
class PCC(_Pooled):
    """Matthews' correlation coefficient for any number of classes, over all samples."""

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=has_global_stats)

    def _summary(self, label: Any, pred: Any) -> _ClassCounts:
        both = np.stack(predicted_classes(label, pred))
        if both.min(initial=0) < 0:
            raise MXValueError(f"a class cannot be negative, but one is {both.min()}")
        counts = [np.bincount(row, minlength=both.max(initial=0) + 1) for row in both]
        hits = int(np.count_nonzero(both[0] == both[1]))
        return _ClassCounts(label.size, hits, np.array(counts, np.float64))

    def _score(self, summary: _ClassCounts) -> float:
        total, hits, counts = summary
        (of_labels, of_both), (_, of_preds) = (counts @ counts.T).tolist()
        return _correlation(hits * total - of_both, (total**2 - of_labels, total**2 - of_preds))


class _Moments(NamedTuple):
    total_examples: int
    means: np.ndarray
    scatter: np.ndarray  # sums of products of deviations, which do not cancel as raw sums would

    def merged(self, other: _Moments) -> _Moments:
        total, gap = self.total_examples + other.total_examples, other.means - self.means
        share = _ratio(other.total_examples, total)
        scatter = self.scatter + other.scatter + np.outer(gap, gap) * (self.total_examples * share)
        return _Moments(total, self.means + gap * share, scatter)


@register
@alias("pearsonr")
class PearsonCorrelation(_Pooled):
    """The linear correlation of predictions with labels of the same shape."""

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._set_average(average)

    def update(self, labels: Any, preds: Any) -> None:
        for label, pred in pairs(labels, preds):  # each pair counts as a batch
            super().update([label], [pred])

    def _summary(self, label: Any, pred: Any) -> _Moments:
        check_label_shapes(label, pred, shape=True)
        values = np.array([as_numpy(label).ravel(), as_numpy(pred).ravel()], np.float64)
        means = values.sum(axis=1) / max(label.size, 1)
        values -= means[:, None]
        return _Moments(label.size, means, values @ values.T)

    def _score(self, summary: _Moments) -> float:
        (of_labels, of_both), (_, of_preds) = summary.scatter.tolist()
        return _correlation(of_both, (of_labels, of_preds))
