"""contrib.text.embedding."""

from collections import Counter

import pytest

from mxlite import nd
from mxlite.contrib.text import embedding, vocab


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "vectors").write_bytes(text.encode())
        return embedding.CustomEmbedding(tmp_path / "vectors", **options)

    return read


def table(vectors):
    return dict(zip(vectors.idx_to_token, vectors.idx_to_vec.asnumpy().tolist(), strict=True))


@pytest.mark.parametrize(
    "text", ["a 1 2\né 3 4", "\ufeffa 1 2\r\né 3 4\r\n", "2 2\na 1 2 \n\né 3 4 \n\n"]
)
def test_a_file_reads_the_same_however_it_was_saved(read, text):
    assert table(read(text)) == {"<unk>": [0, 0], "a": [1, 2], "é": [3, 4]}


@pytest.mark.parametrize("text", ["a 1 2\nb 3\n", "a 1\nb x\n", "\na\t1\t2\n"])
def test_a_bad_line_is_named(read, text):
    with pytest.raises(ValueError, match="line 2"):
        read(text)


def test_special_and_repeated_tokens(read):
    with pytest.warns(UserWarning, match="line 3"):
        vectors = read("a,1\n?,7\na,2\n", elem_delim=",", unknown_token="?", reserved_tokens=["_"])
    assert table(vectors) == {"?": [7], "_": [7], "a": [1]}


def test_vectors_are_looked_up_and_replaced(read):
    vectors = read("a 1 2\nb 3 4\n", init_unknown_vec=nd.ones)
    assert vectors.get_vecs_by_tokens(["B", "b"]).asnumpy().tolist() == [[1, 1], [3, 4]]
    assert vectors.get_vecs_by_tokens("B", lower_case_backup=True).asnumpy().tolist() == [3, 4]
    vectors.update_token_vectors("a", nd.array([5, 6]))
    vectors.update_token_vectors(["<unk>", "b"], nd.zeros((2, 2)))
    for tokens, new in ("z", nd.ones(2)), (["a", "b"], nd.ones(2)), ("a", [1, 2]):
        with pytest.raises(ValueError):
            vectors.update_token_vectors(tokens, new)
    assert table(vectors) == {"<unk>": [0, 0], "a": [5, 6], "b": [0, 0]}


def test_a_vocabulary_chooses_the_tokens(read):
    words = vocab.Vocabulary(Counter("bbc"), unknown_token="?")
    assert table(read("a 1\nb 2\n", vocabulary=words)) == {"?": [0], "b": [2], "c": [0]}
    joined = embedding.CompositeEmbedding(words, [read("b 2\n"), read("c 3 4\n")])
    assert table(joined) == {"?": [0, 0, 0], "b": [2, 0, 0], "c": [0, 3, 4]}
    assert (joined.vec_len, joined.to_indices("c")) == (3, 2)


def test_published_vectors_are_read_from_mxnet_home(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=r"fasttext/wiki\.simple\.vec"):
        embedding.create("fasttext")
    (tmp_path / "embeddings/glove").mkdir(parents=True)
    (tmp_path / "embeddings/glove/small.txt").write_text("a 1 2\n")
    assert embedding.get_pretrained_file_names() == {"glove": ["small.txt"], "fasttext": []}
    assert table(embedding.create("glove", pretrained_file_name="small.txt"))["a"] == [1, 2]
