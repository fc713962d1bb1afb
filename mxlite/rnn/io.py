"""Sentences as batches of numbers."""

from __future__ import annotations

import logging
import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from .. import ndarray as nd
from ..base import MXAssertionError, MXValueError
from ..io import DataBatch, DataDesc, DataIter


def encode_sentences(
    sentences: Iterable[Iterable[Any]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Any = "\n",
    start_label: int = 0,
    unknown_token: Any = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """The sentences as lists of numbers, and the vocabulary.

    Without `vocab`, words are numbered from `start_label` as they appear. With it, words that it
    lacks count as `unknown_token`.
    """
    table = {invalid_key: invalid_label} if vocab is None else vocab
    taken = {invalid_label, *table.values()}
    free = (label for label in count(start_label) if label not in taken)

    def encode(word: Any) -> int:
        if word not in table and vocab is not None:
            if unknown_token is None:
                raise MXAssertionError(f"{word!r} is not in the vocabulary; give an unknown_token")
            word = unknown_token
        if word not in table:
            table[word] = next(free)
        return table[word]

    return [[encode(word) for word in sentence] for sentence in sentences], table


class BucketSentenceIter(DataIter):
    """Shuffled batches for a language model, in which each word's label is the next word.

    A sentence is padded with `invalid_label` to the shortest of `buckets` that holds it. By default
    there is a bucket for each length that fills a batch. `layout` is "NT" or "TN".
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(batch_size)
        if layout not in ("NT", "TN"):
            raise MXValueError(f"the layout must be NT or TN, not {layout!r}")
        self.data_name, self.label_name = data_name, label_name
        self.invalid_label, self.dtype, self.layout = invalid_label, dtype, layout
        if not buckets:
            lengths = Counter(map(len, sentences))
            buckets = [length for length, n in lengths.items() if length and n >= batch_size]
        self.data = self._padded(sentences, sorted(buckets))
        if not self.data:
            raise MXValueError(f"no sentence fits into one of the buckets {list(buckets)}")
        self.buckets = [rows.shape[1] for rows in self.data]
        self.default_bucket_key = self.buckets[-1]
        self.provide_data = self._describe(data_name, self.default_bucket_key)
        self.provide_label = self._describe(label_name, self.default_bucket_key)
        self.idx = [
            (bucket, batch * batch_size)
            for bucket, rows in enumerate(self.data)
            for batch in range(len(rows) // batch_size)
        ]
        self.reset()

    def _padded(self, sentences: Sequence[Sequence[int]], sizes: list[int]) -> list[np.ndarray]:
        """An array for each bucket that is not empty."""
        members: list[list[Sequence[int]]] = [[] for _ in range(len(sizes) + 1)]
        for sentence in sentences:
            members[bisect_left(sizes, len(sentence))].append(sentence)
        if too_long := members.pop():
            logging.warning("Left out %d sentences that are longer than any bucket", len(too_long))
        arrays = []
        for size, group in zip(sizes, members, strict=True):
            arrays.append(np.full((len(group), size), self.invalid_label, self.dtype))
            for row, sentence in zip(arrays[-1], group, strict=True):
                row[: len(sentence)] = sentence
        return [rows for rows in arrays if len(rows)]

    def _describe(self, name: str, length: int) -> list[DataDesc]:
        shape = (self.batch_size, length) if self.layout == "NT" else (length, self.batch_size)
        return [DataDesc(name, shape, np.dtype(self.dtype).type, self.layout)]

    def reset(self) -> None:
        self.curr_idx = 0
        random.shuffle(self.idx)
        self.data = [np.random.permutation(rows) for rows in self.data]

    def next(self) -> DataBatch:
        if self.curr_idx >= len(self.idx):
            raise StopIteration
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        words = self.data[bucket][start : start + self.batch_size]
        following = np.full_like(words, self.invalid_label)
        following[:, :-1] = words[:, 1:]
        data, label = (
            [nd.array(x if self.layout == "NT" else x.T, dtype=self.dtype)]
            for x in (words, following)
        )
        length = self.buckets[bucket]
        return DataBatch(
            data,
            label,
            pad=0,
            bucket_key=length,
            provide_data=self._describe(self.data_name, length),
            provide_label=self._describe(self.label_name, length),
        )
