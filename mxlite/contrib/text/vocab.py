"""Numbering tokens."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from ...base import MXAssertionError, MXValueError

UNKNOWN_IDX = 0


class Vocabulary:
    """Numbers the unknown token, the reserved ones, and then those in `counter` by falling count.

    Of the counted tokens it takes at most `most_freq_count`, each seen at least `min_freq` times.
    """

    def __init__(
        self,
        counter: Mapping[Any, int] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Any = "<unk>",
        reserved_tokens: Sequence[Any] | None = None,
    ) -> None:
        special = [unknown_token, *(reserved_tokens or [])]
        if min_freq < 1:
            raise MXAssertionError(f"min_freq must be at least 1, not {min_freq}")
        if len(set(special)) < len(special):
            raise MXAssertionError(f"the unknown and reserved tokens must all differ: {special}")
        counts = counter or {}
        common = [token for token in sorted(counts.keys() - special) if counts[token] >= min_freq]
        common.sort(key=counts.__getitem__, reverse=True)
        self.unknown_token = unknown_token
        self.reserved_tokens = None if reserved_tokens is None else special[1:]
        self.idx_to_token = special + common[:most_freq_count]
        self.token_to_idx = {token: index for index, token in enumerate(self.idx_to_token)}

    def __len__(self) -> int:
        return len(self.idx_to_token)

    def to_indices(self, tokens: Any) -> Any:
        """The number of a token, or a list of them for a list."""
        find = self.token_to_idx.get
        if isinstance(tokens, list):
            return [find(token, UNKNOWN_IDX) for token in tokens]
        return find(tokens, UNKNOWN_IDX)

    def to_tokens(self, indices: Any) -> Any:
        """The token with a number, or a list of them for a list."""
        if isinstance(indices, list):
            return [self.to_tokens(index) for index in indices]
        if not isinstance(indices, numbers.Integral) or not 0 <= int(indices) < len(self):
            raise MXValueError(f"{indices!r} is not an index among {len(self)} tokens")
        return self.idx_to_token[indices]
