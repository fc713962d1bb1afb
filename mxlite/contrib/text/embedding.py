"""Vectors for tokens, read from text files that have a token and its numbers on each line."""

from __future__ import annotations

import codecs
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import ndarray as nd
from ... import registry
from ..._files import Path
from ..._text_files import bad_line
from ...base import MXAssertionError, MXFileNotFoundError, MXValueError, _as_list, data_dir
from .vocab import UNKNOWN_IDX, Vocabulary

Filler = Callable[..., nd.NDArray]


def _read_vectors(path: Path, delimiter: str, encoding: str) -> dict[str, np.ndarray]:
    vectors: dict[str, np.ndarray] = {}
    length = 0
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    with open(path, encoding=encoding) as file:
        for number, line in enumerate(file, 1):
            if line.isspace():
                continue
            token, *fields = line.rstrip().split(delimiter)
            if number == 1 and len(fields) == 1 and (token + fields[0]).isdecimal():
                continue  # the header of word2vec and fastText: the numbers of rows and columns
            length = length or len(fields)
            if not fields or len(fields) != length:
                found = f"{len(fields)} numbers, each after {delimiter!r}"
                raise MXAssertionError(f"{path}, line {number}: {found}, not {length or 'some'}")
            try:
                vector = np.array(fields, np.float32)
            except ValueError as error:
                raise bad_line(path, number, str(error)) from None
            if vectors.setdefault(token, vector) is not vector:
                warnings.warn(
                    f"{path}, line {number}: {token!r} keeps its first vector", stacklevel=2
                )
    if not vectors:
        raise MXValueError(f"{path} holds no vectors")
    return vectors


class _TokenEmbedding(Vocabulary):
    """A vocabulary with a row of `idx_to_vec` for each token."""

    idx_to_vec: nd.NDArray

    @property
    def vec_len(self) -> int:
        return self.idx_to_vec.shape[1]

    def _load_embedding(
        self, path: Path, elem_delim: str, init_unknown_vec: Filler, encoding: str = "utf8"
    ) -> None:
        """Add the file's tokens. Those that it lacks get the vector of the unknown token."""
        vectors = _read_vectors(path, elem_delim, encoding)
        unknown = vectors.get(self.unknown_token)
        if unknown is None:
            unknown = init_unknown_vec(shape=len(next(iter(vectors.values())))).asnumpy()
        self.idx_to_token += [token for token in vectors if token not in self.token_to_idx]
        self.token_to_idx = {token: index for index, token in enumerate(self.idx_to_token)}
        self.idx_to_vec = nd.array(np.stack([vectors.get(x, unknown) for x in self.idx_to_token]))

    def _gather(self, vocabulary: Vocabulary, sources: list[_TokenEmbedding]) -> None:
        """Take the tokens of `vocabulary`, with their vectors in `sources` side by side."""
        if not isinstance(vocabulary, Vocabulary):
            raise MXAssertionError(f"expected a Vocabulary, not {type(vocabulary).__name__}")
        tokens = list(vocabulary.idx_to_token)
        self.idx_to_vec = nd.concat(*[x.get_vecs_by_tokens(tokens) for x in sources], dim=1)
        self.idx_to_token, self.token_to_idx = tokens, dict(vocabulary.token_to_idx)
        self.unknown_token = vocabulary.unknown_token
        self.reserved_tokens = vocabulary.reserved_tokens

    def get_vecs_by_tokens(self, tokens: Any, lower_case_backup: bool = False) -> nd.NDArray:
        """The vector of a token, or a matrix for a list of them."""
        if not isinstance(tokens, list):
            return self.get_vecs_by_tokens([tokens], lower_case_backup)[0]
        if lower_case_backup:
            tokens = [token if token in self.token_to_idx else token.lower() for token in tokens]
        return nd.take(self.idx_to_vec, nd.array(self.to_indices(tokens), dtype=np.int64))

    def update_token_vectors(self, tokens: Any, new_vectors: nd.NDArray) -> None:
        """Replace the vector of a token, or those of a list of them."""
        tokens = tokens if isinstance(tokens, list) else [tokens]
        shape = len(tokens), self.vec_len
        if not isinstance(new_vectors, nd.NDArray) or shape not in (
            new_vectors.shape,
            (1, *new_vectors.shape),
        ):
            raise MXAssertionError(f"new_vectors must be an NDArray of shape {shape}")
        for token in tokens:
            if token not in self.token_to_idx:
                unknown = self.idx_to_token[UNKNOWN_IDX]
                raise MXValueError(f"{token!r} is not a token here; unknown ones share {unknown!r}")
        self.idx_to_vec[self.to_indices(tokens)] = new_vectors.reshape(shape)


register = registry.get_register_func(_TokenEmbedding, "token embedding")
_create = registry.get_create_func(_TokenEmbedding, "token embedding")


def create(embedding_name: str, **kwargs: Any) -> _TokenEmbedding:
    """An embedding of a registered class, such as "glove" or "fasttext"."""
    return _create(embedding_name, **kwargs)


class CustomEmbedding(_TokenEmbedding):
    """The tokens in a file, or with `vocabulary`, those of that.

    `init_unknown_vec(shape=n)` gives the vector of the unknown token, unless the file has one.
    """

    def __init__(
        self,
        pretrained_file_path: Path,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: Filler = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        path = os.path.expanduser(pretrained_file_path)
        if not os.path.isfile(path):
            raise MXValueError(f"there is no file {path}")
        self._load_embedding(path, elem_delim, init_unknown_vec, encoding)
        if vocabulary is not None:
            self._gather(vocabulary, [self])


class CompositeEmbedding(_TokenEmbedding):
    """The tokens of `vocabulary`, with their vectors from several embeddings side by side."""

    def __init__(self, vocabulary: Vocabulary, token_embeddings: Any) -> None:
        super().__init__()
        sources = list(_as_list(token_embeddings))
        if not all(isinstance(x, _TokenEmbedding) for x in sources):
            raise MXAssertionError("token_embeddings must be an embedding or a list of them")
        self._gather(vocabulary, sources)


def _folder(embedding_name: str, root: Path | None = None) -> str:
    root = os.path.join(data_dir(), "embeddings") if root is None else os.path.expanduser(root)
    return os.path.join(root, embedding_name)


class _Published(CustomEmbedding):
    """Reads from `embedding_root`, by default MXNET_HOME/embeddings. It never downloads."""

    _name: str
    _default_file: str

    def __init__(
        self,
        pretrained_file_name: str | None = None,
        embedding_root: Path | None = None,
        init_unknown_vec: Filler = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        folder = _folder(self._name, embedding_root)
        path = os.path.join(folder, pretrained_file_name or self._default_file)
        if not os.path.isfile(path):
            raise MXFileNotFoundError(f"put the file at {path}; mxlite downloads no embeddings")
        super().__init__(path, " ", "utf8", init_unknown_vec, vocabulary, **kwargs)


@register
class GloVe(_Published):
    """The vectors of Pennington, Socher and Manning, from a file in the folder glove."""

    _name, _default_file = "glove", "glove.840B.300d.txt"


@register
class FastText(_Published):
    """The vectors of Bojanowski and others, from a file in the folder fasttext."""

    _name, _default_file = "fasttext", "wiki.simple.vec"


def get_pretrained_file_names(embedding_name: str | None = None) -> Any:
    """The files of an embedding in MXNET_HOME/embeddings, or a dict of them for all embeddings."""
    names = registry.get_registry(_TokenEmbedding)
    if embedding_name is None:
        return {name: get_pretrained_file_names(name) for name in names}
    if embedding_name not in names:
        raise KeyError(f"there is no embedding {embedding_name!r}; there are {', '.join(names)}")
    folder = _folder(embedding_name)
    files = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(name for name in files if name.endswith((".txt", ".vec")))
