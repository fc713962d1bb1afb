"""mx.rnn: cells, checkpoints and sentences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import nd, rnn, sym


def unrolled(cell, layout="NTC"):
    return cell.unroll(3, sym.var("data"), layout=layout, merge_outputs=True)[0]


def random_arguments(graph, shape=(3, 3, 4)):
    rng = np.random.default_rng(0)
    named = zip(graph.list_arguments(), graph.infer_shape(data=shape)[0], strict=True)
    return {name: nd.array(rng.uniform(-0.5, 0.5, extents)) for name, extents in named}


@pytest.mark.parametrize("layout", ["NTC", "TNC"])
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("mode", ["rnn_relu", "rnn_tanh", "lstm", "gru"])
def test_unfused_cells_agree_on_repacked_weights(mode, bidirectional, layout):
    fused = rnn.FusedRNNCell(2, 2, mode, bidirectional, dropout=0.5)
    cells, graph = fused.unfuse(), unrolled(fused, layout)
    packed = random_arguments(graph)
    separate = cells.pack_weights(fused.unpack_weights(packed))
    assert_allclose(unrolled(cells, layout).eval(**separate)[0], graph.eval(**packed)[0], atol=1e-5)
    again = fused.pack_weights(cells.unpack_weights(separate))
    assert_array_equal(again[f"{mode}_parameters"], packed[f"{mode}_parameters"])


def test_a_fused_checkpoint_loads_into_cells(tmp_path):
    fused, prefix = rnn.FusedRNNCell(2), str(tmp_path / "model")
    graph = unrolled(fused)
    arguments = random_arguments(graph)
    rnn.do_rnn_checkpoint(fused, prefix, period=2)(1, graph, arguments, {})
    assert "arg:lstm_l0_i2h_f_bias" in nd.load(f"{prefix}-0002.params")
    cells = fused.unfuse()
    loaded = rnn.load_rnn_checkpoint(cells, prefix, 2)[1]
    assert_allclose(unrolled(cells).eval(**loaded)[0], graph.eval(**arguments)[0], atol=1e-5)


def test_names():
    cell = rnn.ResidualCell(rnn.BidirectionalCell(rnn.GRUCell(2, "l_"), rnn.LSTMCell(2, "r_")))
    outputs, states = cell.unroll(2, sym.var("data"))
    assert [y.name for y in outputs] == ["bi_t0_plus_residual", "bi_t1_plus_residual"]
    assert [y.name for y in states] == ["l_t1_out", "r_t1_out", "r_t1_state"]
    assert [x.name for x in cell.begin_state(sym.var)][1:] == ["r_begin_state_0", "r_begin_state_1"]
    assert len(cell.params._params) == 8


def test_the_forget_gate_starts_open():
    bias = nd.zeros(8)
    attrs = unrolled(rnn.LSTMCell(2, forget_bias=3)).attr_dict()["lstm_i2h_bias"]
    mx.init.Zero()(mx.init.InitDesc("lstm_i2h_bias", attrs), bias)
    assert_array_equal(bias, [0, 0, 3, 3, 0, 0, 0, 0])


def test_zoneout_does_nothing_in_prediction():
    plain = unrolled(rnn.GRUCell(2))
    arguments = random_arguments(plain)
    zoned = unrolled(rnn.ZoneoutCell(rnn.GRUCell(2), 0.5, 0.5))
    assert_allclose(zoned.eval(**arguments)[0], plain.eval(**arguments)[0], atol=1e-6)


@pytest.mark.parametrize("kind", [rnn.ConvRNNCell, rnn.ConvLSTMCell, rnn.ConvGRUCell])
def test_convolutional_cells(kind):
    graph = unrolled(kind((1, 2, 7, 5), 4, i2h_stride=(2, 1)))
    assert graph.eval(**random_arguments(graph, (2, 3, 2, 7, 5)))[0].shape == (2, 3, 4, 4, 5)


def test_encode_sentences():
    encoded, vocab = rnn.encode_sentences([["a", "b"], ["c", "a"]], invalid_label=1)
    assert (encoded, vocab) == ([[0, 2], [3, 0]], {"\n": 1, "a": 0, "b": 2, "c": 3})
    with pytest.raises(AssertionError, match="'x'"):
        rnn.encode_sentences([["x"]], vocab)
    assert rnn.encode_sentences([["x", "b", "y"]], vocab, unknown_token="?")[0] == [[4, 2, 4]]


@pytest.mark.parametrize("layout", ["NT", "TN"])
def test_buckets(layout):
    sentences = [[1, 2], [3], [4, 5, 6], [7, 8, 9, 10], [1] * 9]
    batches = rnn.BucketSentenceIter(sentences, 2, [4, 7, 2], invalid_label=0, layout=layout)
    assert batches.default_bucket_key == 4
    for _ in range(2):
        found = {}
        for batch in batches:
            assert batch.provide_data[0].shape == batch.data[0].shape
            arrays = [x.asnumpy() for x in batch.data + batch.label]
            for words, labels in zip(*[x if layout == "NT" else x.T for x in arrays], strict=True):
                assert len(words) == batch.bucket_key
                found[tuple(words)] = tuple(labels)
        assert found == {
            (1, 2): (2, 0),
            (3, 0): (0, 0),
            (4, 5, 6, 0): (5, 6, 0, 0),
            (7, 8, 9, 10): (8, 9, 10, 0),
        }
        batches.reset()
