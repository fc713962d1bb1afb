"""Operators written in Python."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxlite as mx
from mxlite import autograd, nd, sym

made = []


class Affine(mx.operator.CustomOp):
    """data * weight * factor, which counts its calls in a state."""

    def __init__(self, factor):
        self.factor = factor
        made.append(weakref.ref(self))

    def forward(self, is_train, req, in_data, out_data, aux):
        assert not autograd.is_recording()
        self.data, self.output, self.was_training = in_data[0].copy(), out_data[0], is_train
        self.assign(out_data[0], req[0], in_data[0] * in_data[1] * self.factor)
        aux[0] += 1

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        assert in_data[0] is None and out_data[0] is None
        self.assign(in_grad[0], req[0], out_grad[0] * in_data[1] * self.factor)
        self.assign(in_grad[1], req[1], (out_grad[0] * self.data).sum(axis=0) * self.factor)
        aux[0] += 100


@mx.operator.register("affine")
class AffineProp(mx.operator.CustomOpProp):
    def __init__(self, factor="1"):
        super().__init__()
        assert isinstance(factor, str)
        self.factor = float(factor)

    def list_arguments(self):
        return ["data", "weight"]

    def list_auxiliary_states(self):
        return ["calls"]

    def infer_shape(self, in_shape):
        return [in_shape[0], [in_shape[0][1]]], [in_shape[0]], [[1]]

    def declare_backward_dependency(self, out_grad, in_data, out_data):
        return [*out_grad, in_data[1]]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Affine(self.factor)


def register(name, op, **methods):
    methods.setdefault("create_operator", lambda self, *args: op)
    mx.operator.register(name)(type(name, (mx.operator.CustomOpProp,), methods))


def operator_with(**methods):
    return type("Op", (mx.operator.CustomOp,), methods)()


def equal(array, values):
    assert_array_equal(array.asnumpy(), values)


def affine_symbol():
    return sym.Custom(data=sym.var("x"), op_type="affine", factor=2, name="a", lr_mult=3)


@pytest.mark.parametrize("rows", [1, 1 << 15], ids=["small", "without the GIL"])
@pytest.mark.parametrize("route", ["positions", "keywords", "invoke", "graph"])
def test_forward_backward_and_states(route, rows):
    x, weight, calls = nd.array([[1, 2]] * rows), nd.array([3, 4]), nd.zeros(1)
    x.attach_grad()
    weight.attach_grad()
    with autograd.record():
        if route == "positions":
            y = nd.Custom(x, weight, calls, op_type="affine", factor=2)
        elif route == "keywords":
            y = nd.Custom(x, calls=calls, weight=weight, op_type="affine", factor=2)
        elif route == "invoke":
            y = nd.invoke(nd.CachedOp("Custom", 3, op_type="affine", factor=2), [x, weight, calls])
        else:
            y = nd.CachedOp(sym.load_json(affine_symbol().tojson()))(x, weight, calls)
    weight[:] = 0
    y.backward()
    equal(y, [[6, 16]] * rows)
    equal(x.grad, [[6, 8]] * rows)
    equal(weight.grad, [2 * rows, 4 * rows])
    equal(calls, [101])


def test_inference_in_a_graph():
    graph = affine_symbol()
    assert (graph.list_arguments(), graph.list_auxiliary_states()) == (
        ["x", "a_weight"],
        ["a_calls"],
    )
    assert graph.infer_shape(x=(5, 3)) == ([(5, 3), (3,)], [(5, 3)], [(1,)])
    assert graph.infer_shape_partial(x=(0, 3))[0] == [(0, 3), (3,)]
    assert graph.infer_shape_partial(a_weight=(3,))[1] == [()]
    assert graph.infer_type(x="float64") == ([np.float64] * 2, [np.float64], [np.float64])
    with pytest.raises(ValueError, match=r"weight must have the shape \(3,\)"):
        graph.infer_shape(x=(5, 3), a_weight=(4,))


def test_an_executor_keeps_one_instance_and_accumulates():
    made.clear()
    executors = [affine_symbol().simple_bind(mx.cpu(), "add", x=(1, 1)) for _ in range(2)]
    for bound in executors * 2:
        bound.forward(is_train=True, x=nd.array([[5]]))
        bound.backward()
    assert [op().was_training for op in made] == [True, True]
    equal(executors[0].grad_dict["a_weight"], [20])


def test_each_step_of_a_loop_has_its_own_instance():
    def body(item, states):
        return sym.Custom(item, op_type="affine", name="a"), []

    bound = sym.contrib.foreach(body, sym.var("x"), [])[0].simple_bind(mx.cpu(), x=(2, 1, 1))
    for _ in range(2):
        bound.forward(is_train=True, x=nd.array([[[5]], [[7]]]))
        bound.backward()
        equal(bound.grad_dict["a_weight"], [12])


def test_an_instance_that_holds_its_output_is_freed():
    x = nd.ones((1, 1))
    x.attach_grad()
    gc.disable()
    try:
        with autograd.record():
            y = nd.Custom(x, nd.ones(1), nd.zeros(1), op_type="affine")
        assert made[-1]()
        del y
        assert not made[-1]()
    finally:
        gc.enable()


def test_a_loss_gives_a_gradient_though_none_reaches_it():
    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], in_data[0].asnumpy() - 1)

    register("loss", operator_with(backward=backward), need_top_grad_=False)
    graph = sym.BlockGrad(sym.Custom(sym.var("x"), op_type="loss"))
    bound = graph.simple_bind(mx.cpu(), x=(2,))
    bound.forward(is_train=True, x=nd.array([3, 5]))
    bound.backward()
    equal(bound.grad_dict["x"], [2, 4])


def test_no_inputs_and_several_outputs_of_their_own_dtypes():
    def forward(self, is_train, req, in_data, out_data, aux):
        out_data[1][:] = 7

    register(
        "source",
        operator_with(forward=forward),
        list_arguments=lambda self: [],
        list_outputs=lambda self: ["a", "b"],
        infer_shape=lambda self, shapes: ([], [(2,), (1,)]),
        infer_type=lambda self, dtypes: ([], [np.float16, "int32"], []),
    )
    graph = sym.Custom(op_type="source", name="s")
    assert graph.list_outputs() == ["s_a", "s_b"]
    for outputs in nd.Custom(op_type="source"), graph.eval():
        assert [(y.dtype, y.asnumpy().tolist()) for y in outputs] == [
            (np.float16, [0, 0]),
            (np.int32, [7]),
        ]


@pytest.mark.parametrize(
    "method", ["__init__", "infer_shape", "infer_type", "create_operator", "forward", "backward"]
)
@pytest.mark.parametrize("in_graph", [False, True])
def test_an_exception_reaches_the_caller_as_itself(method, in_graph):
    error = ZeroDivisionError("mine")

    def fail(self, *args, **kwargs):
        raise error

    if method in ("forward", "backward"):
        register("failing", operator_with(**{method: fail}))
    else:
        register("failing", operator_with(), **{method: fail})
    x = nd.ones(1 << 16)
    x.attach_grad()
    with pytest.raises(ZeroDivisionError) as caught:
        with autograd.record():
            if in_graph:
                y = nd.CachedOp(sym.Custom(sym.var("x") * 2, op_type="failing"))(x)
            else:
                y = nd.Custom(x, op_type="failing")
        y.backward()
    assert caught.value is error
    assert not autograd.is_recording()


def test_mistakes_are_explained():
    x = nd.ones((1, 1))
    with pytest.raises(ValueError, match="register"):
        nd.Custom(x, op_type="unheard of")
    with pytest.raises(ValueError, match="data, weight, calls"):
        nd.Custom(x, op_type="affine")
    register("short", operator_with(), infer_shape=lambda self, shapes: (shapes, []))
    with pytest.raises(ValueError, match="infer_shape of short"):
        nd.Custom(x, op_type="short")


def test_callbacks_that_are_alive_at_exit_are_harmless():
    program = (
        "import builtins, mxlite as mx\n"
        "mx.operator.register('p')(mx.operator.CustomOpProp)\n"
        "x = mx.nd.ones(1); x.attach_grad()\n"
        "with mx.autograd.record(): builtins.y = mx.nd.Custom(x, op_type='p')\n"
        "mx.kept = mx.sym.Custom(op_type='p')\n"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stderr == b""
