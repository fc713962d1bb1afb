"""The WikiText corpora, by Merity, Xiong, Bradbury and Socher (CC BY-SA), for language models."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from .... import ndarray as nd
from ...._files import Path
from ....base import MXValueError
from ....contrib.text.vocab import Vocabulary
from ...data._standard_files import dataset_root, unpack
from ...data.dataset import _DownloadedDataset

__all__ = ["WikiText2", "WikiText103"]

_END_OF_LINE = "<eos>"
_FILES = {
    "train": "wiki.train.tokens",
    "validation": "wiki.valid.tokens",
    "test": "wiki.test.tokens",
}


def _lines(path: str) -> Iterator[list[str]]:
    with open(path, encoding="utf-8-sig") as file:
        yield from filter(None, map(str.split, file))


class WikiText2(_DownloadedDataset):
    """Pairs of `seq_len` token numbers and the numbers that follow them, as int32 NDArrays.

    `segment` is "train", "validation" or "test". Each line ends in <eos>, and tokens that do not
    fill a last sample are left out. Without `vocab`, `vocabulary` is made from this segment's
    `frequencies`.
    """

    _namespace = "wikitext-2"
    _archive = "wikitext-2-v1.zip", "3c914d17d80b1459be871a5039ac23e752a53cbe"

    def __init__(
        self,
        root: Path | None = None,
        segment: str = "train",
        vocab: Vocabulary | None = None,
        seq_len: int = 35,
    ) -> None:
        if segment not in _FILES:
            raise MXValueError(f"segment must be one of {list(_FILES)}, not {segment!r}")
        if seq_len < 1:
            raise MXValueError(f"seq_len must be at least 1, not {seq_len}")
        self._segment, self._seq_len, self.vocabulary = segment, seq_len, vocab
        super().__init__(dataset_root(root, self._namespace), None)

    def _get_data(self) -> None:
        (path,) = unpack(self._root, self._namespace, [_FILES[self._segment]], *self._archive)
        self.frequencies = Counter(chain.from_iterable(_lines(path)))
        if self.vocabulary is None:
            self.vocabulary = Vocabulary(self.frequencies, reserved_tokens=[_END_OF_LINE])
        lines = (self.vocabulary.to_indices([*line, _END_OF_LINE]) for line in _lines(path))
        stream = np.fromiter(chain.from_iterable(lines), np.int32)
        size = max(len(stream) - 1, 0) // self._seq_len * self._seq_len
        self._data, self._label = (
            nd.array(stream[first : first + size].reshape(-1, self._seq_len), dtype=np.int32)
            for first in (0, 1)
        )


class WikiText103(WikiText2):
    """As WikiText2, with about 103 million tokens."""

    _namespace = "wikitext-103"
    _archive = "wikitext-103-v1.zip", "0aec09a7537b58d4bb65362fee27650eeaba625a"
