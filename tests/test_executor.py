"""Symbols bound to arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, nd, sym

x, y = sym.var("x"), sym.var("y")
layer = sym.FullyConnected(x, num_hidden=2, name="fc")


def equal(array, values):
    assert_array_equal(array.asnumpy(), values)


def test_gradients_follow_their_requests():
    z = sym.var("z")
    args = [nd.array([2]), nd.array([3]), nd.array([5])]
    grads = [nd.ones(1) for _ in args]
    bound = (x * y * z).bind(mx.cpu(), args, grads, ["write", "add", "null"])
    for _ in range(2):
        bound.forward(is_train=True)
        bound.backward(nd.array([10]))
    assert [g.asscalar() for g in grads] == [150, 201, 1]
    assert args[0].grad is None


def test_outputs_are_reused_and_inputs_are_read_as_they_are():
    a = nd.array([1, 2])
    bound = sym.square(x, name="s").bind(mx.cpu(), {"x": a})
    (output,) = bound.outputs
    a[:] = 3
    assert bound.forward()[0] is output is bound.output_dict["s_output"]
    equal(output, [9, 9])
    bound.forward(x=np.array([4, 5]))
    equal(output, [16, 25])


def test_backward_after_a_prediction_pass_and_inside_a_recording():
    bound = sym.square(x).simple_bind(mx.cpu(), x=(1,))
    with pytest.raises(mx.MXNetError, match="forward"):
        bound.backward()
    with autograd.record():
        bound.forward(x=nd.array([3]))
        bound.backward()
        assert autograd.is_recording()
    equal(bound.grad_dict["x"], [6])


def test_a_refused_forward_or_copy_changes_nothing():
    bound = (x + y).simple_bind(mx.cpu(), x=(2,))
    for bad in {"y": nd.ones(3)}, {"z": nd.ones(2)}, {"y": [1, 2]}:
        with pytest.raises(TypeError if "z" in bad else ValueError):
            bound.forward(x=nd.ones(2), **bad)
        with pytest.raises(ValueError):
            bound.copy_params_from({"x": nd.ones(2), **bad})
    equal(bound.arg_dict["x"], [0, 0])
    bound.copy_params_from({"x": nd.ones(2, dtype="int32"), "z": nd.ones(1)}, None, True)
    equal(bound.arg_dict["x"], [1, 1])


def test_variables_with_the_same_name():
    graph = sym.var("a") + 2 * sym.var("a")
    by_name = graph.simple_bind(mx.cpu(), a=(1,))
    equal(by_name.forward(True, a=nd.array([5]))[0], [15])
    by_name.backward()
    equal(by_name.grad_dict["a"], [3])
    by_position = graph.bind(mx.cpu(), [nd.array([1]), nd.array([5])])
    equal(by_position.forward()[0], [11])
    with pytest.raises(ValueError, match="several"):
        by_position.arg_dict  # noqa: B018


def test_reshape_shares_memory():
    large = layer.simple_bind(mx.cpu(), x=(3, 4))
    for array in large.arg_arrays:
        array[:] = 1
    small = large.reshape(x=(2, 4))
    small.forward(is_train=True)
    small.backward()
    equal(large.outputs[0], [[5, 5], [5, 5], [0, 0]])
    equal(large.grad_dict["fc_bias"], [2, 2])
    larger = large.reshape(allow_up_sizing=True, x=(5, 4))
    assert larger.arg_dict["fc_weight"] is large.arg_dict["fc_weight"]
    equal(larger.forward()[0], np.ones((5, 2)))


def test_reshape_needs_leave_to_grow_or_to_change_weights():
    bound = layer.simple_bind(mx.cpu(), x=(3, 4))
    with pytest.raises(ValueError, match="allow_up_sizing"):
        bound.reshape(x=(4, 4))
    with pytest.raises(ValueError, match="partial_shaping"):
        bound.reshape(x=(3, 2))
    assert bound.reshape(partial_shaping=True, x=(3, 2)).arg_dict["fc_weight"].shape == (2, 2)


def test_simple_bind_shares_parameters_and_buffers():
    buffers = {}
    first = layer.simple_bind(mx.cpu(), x=(3, 4), shared_buffer=buffers)
    sharing = {"shared_exec": first, "shared_arg_names": ["fc_weight"], "shared_buffer": buffers}
    second = layer.simple_bind(mx.cpu(), x=(1, 4), **sharing)
    assert second.grad_dict["fc_weight"] is first.grad_dict["fc_weight"]
    second.arg_dict["x"][:] = 1
    equal(first.arg_dict["x"].sum(axis=1), [4, 0, 0])
    layer.simple_bind(mx.cpu(), x=(6, 4), **sharing)
    assert buffers["x"].shape == buffers["grad of x"].shape == (6, 4)
    with pytest.raises(ValueError, match="shared fc_weight"):
        layer.simple_bind(mx.cpu(), x=(1, 5), **sharing)


def test_simple_bind_takes_dtypes_and_groups():
    with mx.AttrScope(ctx_group="far"):
        net = sym.FullyConnected(x, num_hidden=2, name="fc")
    bound = net.simple_bind(
        mx.cpu(), type_dict={"x": "float64"}, group2ctx={"far": mx.cpu(2)}, x=(1, 3)
    )
    assert [a.context.device_id for a in bound.arg_arrays] == [0, 2, 2]
    assert {a.dtype for a in bound.arg_arrays + bound.forward()} == {np.float64}
    with pytest.raises(ValueError, match="cannot infer"):
        net.simple_bind(mx.cpu())
    with pytest.warns(UserWarning, match="label"):
        net.simple_bind(mx.cpu(), x=(1, 3), label=(1,))


def test_states_move_in_training_alone():
    bound = sym.BatchNorm(x, momentum=0.5, name="bn").simple_bind(mx.cpu(), x=(2, 1))
    bound.forward(x=nd.array([[2], [6]]))
    equal(bound.aux_dict["bn_moving_mean"], [0])
    bound.forward(is_train=True)
    equal(bound.aux_dict["bn_moving_mean"], [2])


@pytest.mark.parametrize("monitor_all", [False, True])
def test_a_monitor_sees_the_values_inside(monitor_all):
    bound = sym.square(sym.negative(x, name="n"), name="s").simple_bind(mx.cpu(), x=(1,))
    seen = []
    bound.set_monitor_callback(lambda name, a: seen.append((name, a.asscalar())), monitor_all)
    equal(bound.forward(True, x=nd.array([3]))[0], [9])
    bound.backward()
    equal(bound.grad_dict["x"], [6])
    everything = [(b"x", 3), (b"n_data", 3), (b"n_output", -3), (b"s_data", -3), (b"s_output", 9)]
    assert seen == (everything if monitor_all else [everything[2], everything[4]])


def test_debug_str_counts_the_bound_memory():
    bound = sym.relu(x).simple_bind(mx.cpu(), x=(1 << 18,))
    assert bound.debug_str().endswith("Total 3 MB allocated\n")


def test_backward_after_a_prediction_uses_its_random_numbers():
    symbol = mx.sym.var("x") * mx.sym.random.uniform(shape=(5,))
    executor = symbol.simple_bind(mx.cpu(), x=(5,))
    [y] = executor.forward(is_train=False, x=nd.ones((5,)))
    executor.backward()
    assert_array_equal(executor.grad_dict["x"].asnumpy(), y.asnumpy())
