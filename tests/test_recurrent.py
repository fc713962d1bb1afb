"""What the operator table cannot say about RNN: threads, packed weights, dropout and inference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from operator_table.recurrent import GATES, rnn, rnn_case

import mxlite as mx
from mxlite import autograd, nd


def arrays(values):
    return [nd.array(x, dtype=x.dtype) for x in values]


def check_gradients(case, run, rng):
    """Compare with central differences of `run`, which takes and gives a list of arrays."""
    values = case.draw("float64")
    inputs = arrays(values)
    for x in inputs:
        x.attach_grad()
    with autograd.record():
        outputs = run(inputs)
    heads = [rng.normal(size=y.shape) for y in outputs]
    autograd.backward(outputs, arrays(heads))

    def measure(i, change):
        with autograd.train_mode():
            moved = run(arrays([*values[:i], values[i] + change, *values[i + 1 :]]))
        return sum(np.vdot(y.asnumpy(), head) for y, head in zip(moved, heads, strict=True))

    for i in (i for i, spec in enumerate(case.inputs) if spec.is_data):
        direction = rng.normal(size=values[i].shape)
        slope = (measure(i, 1e-8 * direction) - measure(i, -1e-8 * direction)) / 2e-8
        assert np.vdot(inputs[i].grad.asnumpy(), direction) == pytest.approx(slope, 1e-4, 1e-4)


@pytest.mark.parametrize("seed", range(24))
def test_sizes_at_which_threads_share_the_work(seed):
    rng = np.random.default_rng(seed)
    mode = list(GATES)[seed % 4]
    attrs = {name: bool(rng.integers(2)) for name in ("bidirectional", "use_sequence_length")}
    if seed % 8 == 3:
        attrs["projection_size"] = int(rng.choice([3, 70]))
    shape = int(rng.integers(3, 8)), int(rng.choice([1, 3, 14])), int(rng.integers(1, 40))
    case = rnn_case(shape, mode, int(rng.integers(40, 200)), 2, state_outputs=True, **attrs)
    values = case.draw("float32")
    for got, want in zip(
        nd.RNN(*arrays(values), **case.attrs), rnn(*values, **case.attrs), strict=True
    ):
        assert_allclose(got.asnumpy(), want, atol=2e-5)
    check_gradients(case, lambda inputs: nd.RNN(*inputs, **case.attrs), rng)


def test_packed_weights_follow_the_parameters():
    case = rnn_case((3, 2, 4), "lstm", 6, 2)
    inputs = arrays(case.draw("float32"))
    for _ in range(2):
        want = rnn(*[x.asnumpy() for x in inputs], **case.attrs)
        for _ in range(3):
            assert_allclose(nd.RNN(*inputs, **case.attrs).asnumpy(), want, atol=1e-6)
        inputs[1] *= 0.5


def test_dropout_acts_between_layers_in_training():
    case = rnn_case((3, 2, 4), "gru", 6, 3, p=0.5, bidirectional=True, state_outputs=True)

    def run(inputs):
        mx.random.seed(1)
        return nd.RNN(*inputs, **case.attrs)

    inputs = arrays(case.draw("float32"))
    with autograd.train_mode():
        y, states = (result.asnumpy() for result in run(inputs))
    plain = run(inputs)[1].asnumpy()
    assert_array_equal(states[:2], plain[:2])
    assert (states[2:] != plain[2:]).all() and y.all()
    check_gradients(case, run, np.random.default_rng(0))


def test_clipping_can_remove_nan():
    clip = {"lstm_state_clip_min": -0.5, "lstm_state_clip_max": 0.5, "state_outputs": True}
    case = rnn_case((1, 1, 2), "lstm", 3, 1, **clip)
    inputs = arrays(case.draw("float32"))
    inputs[3][:] = np.nan
    assert np.isnan(nd.RNN(*inputs, **case.attrs)[2].asnumpy()).all()
    assert (nd.RNN(*inputs, **case.attrs, lstm_state_clip_nan=True)[2].asnumpy() == -0.5).all()


def test_states_take_their_batch_size_from_the_data():
    zeros = mx.sym.zeros((2, 0, 5))
    net = mx.sym.RNN(mx.sym.var("data"), state=zeros, mode="gru", state_size=5, num_layers=2)
    arguments, outputs, _ = net.infer_shape(data=(7, 3, 4))
    assert arguments == [(7, 3, 4), (15 * (4 + 5 + 2) + 15 * (5 + 5 + 2),)]
    assert outputs == [(7, 3, 5)]
