"""Gluon's recurrent cells and layers. The cells and the fused operator check each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, gluon, nd, sym
from mxlite.gluon import contrib, rnn

X = nd.array(np.random.default_rng(0).normal(size=(3, 4, 2)))  # NTC
LENGTHS = [4, 1, 3]


def close(actual, desired):
    assert_allclose(actual, desired, rtol=1e-4, atol=1e-5)


def ready(block):
    mx.random.seed(0)
    block.initialize(mx.init.Normal(0.5))
    return block


def stack(*cells):
    result = rnn.HybridSequentialRNNCell()
    for cell in cells:
        result.add(cell)
    return result


class Unrolled(gluon.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def hybrid_forward(self, F, x, lengths=None):
        return self.cell.unroll(4, x, merge_outputs=True, valid_length=lengths)


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("kind", [rnn.RNN, rnn.LSTM, rnn.GRU])
def test_layers_agree_with_cells(kind, bidirectional, hybrid):
    layer = kind(3, 2, layout="NTC", bidirectional=bidirectional, h2h_bias_initializer=None)
    ready(layer).hybridize(hybrid)
    cells, results = layer._unfuse(), []
    for run in layer, lambda x: cells.unroll(4, x, merge_outputs=True)[0]:
        with autograd.record():
            y = run(X)
        y.backward()
        results.append([y, layer.l0_h2h_weight.grad().copy()])
    for fused, stepped in zip(*results, strict=True):
        close(fused, stepped)


def test_states_carry_a_sequence_on():
    layer = ready(rnn.LSTM(3, layout="NTC"))
    layer.hybridize()
    first, states = layer(X[:, :2], layer.begin_state(3))
    second, _ = layer(X[:, 2:], states)
    close(nd.concat(first, second, dim=1), layer(X))


def test_projection_agrees_with_the_cell():
    layer = ready(rnn.LSTM(3, layout="NTC", projection_size=2, prefix="p_"))
    cell = contrib.rnn.LSTMPCell(3, 2)
    y = layer(X)
    cell.params.load_dict(
        {k.replace("p_l0_", cell.prefix): p.data() for k, p in layer.params.items()}
    )
    close(cell.unroll(4, X, merge_outputs=True)[0], y)


def test_names_in_files():
    names = list(rnn.GRU(2, 11, bidirectional=True)._collect_params_with_prefix("gru"))
    assert names[0] == "gru._unfused.0.l_cell.i2h_weight"
    assert names[-1] == "gru._unfused.10.r_cell.h2h_bias"


def test_names_in_graphs():
    outputs, _ = rnn.LSTMCell(2, prefix="a_").unroll(2, sym.var("x"))
    assert sym.Group(outputs).list_outputs() == ["a_t0_out_output", "a_t1_out_output"]


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: rnn.LSTMCell(3),
        lambda: rnn.ResidualCell(rnn.GRUCell(2)),
        lambda: rnn.BidirectionalCell(rnn.RNNCell(2), rnn.LSTMCell(3)),
        lambda: stack(rnn.GRUCell(3), rnn.DropoutCell(0.5), rnn.ZoneoutCell(rnn.RNNCell(2), 0.5)),
        lambda: contrib.rnn.VariationalDropoutCell(rnn.GRUCell(2), 0.5),
    ],
)
def test_padding_changes_nothing(make, hybrid):
    block = ready(Unrolled(make()))
    block.hybridize(hybrid)
    outputs, states = block(X, nd.array(LENGTHS))
    for i, length in enumerate(LENGTHS):
        alone, last = block.cell.unroll(length, X[i : i + 1, :length], merge_outputs=True)
        close(outputs[i, :length], alone[0])
        assert not outputs.asnumpy()[i, length:].any()
        for state, expected in zip(states, last, strict=True):
            close(state[i], expected[0])


@pytest.mark.parametrize("lengths", [None, LENGTHS])
def test_dynamic_unroll(lengths):
    cell, lengths = ready(rnn.LSTMCell(3)), lengths and nd.array(lengths)
    expected, last = cell.unroll(4, X, merge_outputs=True, valid_length=lengths)
    unroll = contrib.rnn.rnn_cell.dynamic_unroll
    outputs, states = unroll(cell, X, cell.begin_state(3), layout="NTC", valid_length=lengths)
    close(outputs, expected)
    close(states[1], last[1])


@pytest.mark.parametrize("kind", ["RNN", "LSTM", "GRU"])
def test_a_convolution_over_one_point_is_a_dense_cell(kind):
    convolving = ready(getattr(contrib.rnn, f"Conv2D{kind}Cell")((2, 1, 1), 3, 1, 1, prefix=""))
    dense = getattr(rnn, f"{kind}Cell")(3, prefix="")
    dense.params.load_dict({k: p.data().squeeze() for k, p in convolving.params.items()})
    y, _ = convolving.unroll(4, X.reshape((3, 4, 2, 1, 1)), merge_outputs=True)
    close(y.squeeze(), dense.unroll(4, X, merge_outputs=True)[0])


def test_a_hybridized_cell_keeps_its_dropout_mask():
    cell = ready(rnn.ResidualCell(contrib.rnn.VariationalDropoutCell(rnn.GRUCell(50), 0, 0.1, 0.5)))
    cell.hybridize()
    states, x, dropped = cell.begin_state(func=nd.ones, batch_size=1), nd.ones((1, 50)), []
    with autograd.train_mode():
        for _ in range(2):
            output, states = cell(x, states)
            dropped.append(output.asnumpy() == 1)
    assert 0 < dropped[0].sum() < 50
    assert_array_equal(*dropped)


def test_a_hybridized_zoneout_cell_remembers_its_output():
    cell = ready(rnn.ZoneoutCell(rnn.GRUCell(50), zoneout_outputs=0.5))
    cell.hybridize()
    with autograd.train_mode():
        first, second = (y.asnumpy() for y in cell.unroll(2, X[:, :2])[0])
    assert ((first == second) & (first != 0)).any()


def test_misuse():
    cell = ready(rnn.GRUCell(2))
    with pytest.raises(AssertionError, match="length"):
        cell.unroll(3, X)
    rnn.ResidualCell(cell)
    with pytest.raises(AssertionError, match="modifier"):
        cell.begin_state(1)
    with pytest.raises(NotImplementedError, match="unroll"):
        rnn.BidirectionalCell(rnn.GRUCell(1), rnn.GRUCell(1))(X, [])
