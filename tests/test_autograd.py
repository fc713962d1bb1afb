"""Recording, the backward driver, and gradients written in Python."""

import gc
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxlite as mx
from mxlite import autograd, nd
from mxlite.contrib import autograd as old_autograd


def leaf(values, grad_req="write"):
    x = nd.array(values)
    x.attach_grad(grad_req)
    return x


def equal(array, values):
    assert_array_equal(array.asnumpy(), values)


def modes():
    return autograd.is_recording(), autograd.is_training()


def test_scopes_nest_and_are_restored_after_an_error():
    with pytest.raises(KeyError), autograd.record():
        assert modes() == (True, True)
        with autograd.predict_mode():
            assert modes() == (True, False)
            with autograd.pause(train_mode=True):
                assert modes() == (False, True)
        raise KeyError
    assert modes() == (False, False)


def test_modes_belong_to_a_thread():
    seen = []

    def work():
        seen.append(modes())
        autograd.set_training(True)

    with autograd.record(train_mode=False):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert (seen, modes()) == ([(False, False)], (True, False))


@pytest.mark.parametrize(("grad_req", "expected"), [("write", 6), ("add", 12), ("null", 0)])
def test_grad_req(grad_req, expected):
    x = leaf([3], grad_req)
    for _ in range(2):
        with autograd.record():
            y = x * x
        y.backward()
    equal(x.grad, [expected])


def test_head_gradients_of_several_heads_add_up():
    x = leaf([1, 2])
    with autograd.record():
        heads = [x * 2, x * x]
    autograd.backward(heads, [nd.array([10, 20]), None])
    equal(x.grad, [22, 44])


def test_a_graph_is_freed_unless_it_is_retained():
    x = leaf([3])
    with autograd.record():
        y = x * x
    y.backward(retain_graph=True)
    y.backward(nd.array([2]))
    equal(x.grad, [12])
    with pytest.raises(mx.MXNetError, match="retain_graph"):
        y.backward()


def test_detached_and_paused_values_are_constants():
    x = leaf([3])
    with autograd.record():
        with autograd.pause():
            paused = x * x
        y = x * (x * x).detach() + paused
    y.backward()
    equal(x.grad, [9])


def test_backward_uses_the_values_that_forward_saw():
    x = leaf([3])
    with autograd.record():
        y = x * x
    x[:] = 100
    y.backward()
    equal(x.grad, [6])


def test_writing_a_tracked_array_while_recording_is_refused():
    x = leaf([3])
    with autograd.record(), pytest.raises(mx.MXNetError, match="in place"):
        x += 1
    equal(x, [3])


@pytest.mark.parametrize("seed", range(4))
def test_every_derivative_of_a_polynomial(seed):
    rng = np.random.default_rng(seed)
    polynomial, points = np.polynomial.Polynomial(rng.uniform(-1, 1, 5)), rng.uniform(-1, 1, 3)
    x = leaf(points)
    with autograd.record():
        y = sum(c * x**k for k, c in enumerate(polynomial.coef.tolist()))
        for order in range(1, 6):
            (y,) = autograd.grad(y, x, create_graph=True)
            assert_allclose(y.asnumpy(), polynomial.deriv(order)(points), atol=1e-4)
    equal(x.grad, [0, 0, 0])


def test_a_long_chain_is_differentiated_and_freed_without_recursion():
    x = leaf([1])
    for differentiates in True, False:
        with autograd.record():
            y = x
            for _ in range(50_000):
                y = -y
        if differentiates:
            y.backward()
        del y
    equal(x.grad, [1])


def test_the_old_interface():
    both = old_autograd.grad_and_loss(lambda a, b: a * a * b, argnum=0)
    (gradient,), loss = both(nd.array([3]), nd.array([2]))
    assert (gradient.asscalar(), loss.asscalar()) == (12, 18)
    with old_autograd.train_section():
        assert modes() == (True, True)
        with old_autograd.test_section():
            assert modes() == (False, False)


@pytest.mark.parametrize(
    "key", [1, np.s_[:, 2], np.s_[::-1, 1:4:2], np.s_[1, ::-2, None], np.s_[..., 0]]
)
def test_get_symbol_gives_the_recorded_computation(key):
    x = leaf(np.arange(24).reshape(2, 4, 3))
    with autograd.record():
        y = ((x * x - 2)[key].reshape(-1, 1) / 4).sum(axis=1) + nd.ones(1)
    graph = mx.sym.load_json(autograd.get_symbol(y).tojson())
    assert graph.list_arguments() == ["var0", "const0"]
    equal(graph.eval(var0=x, const0=nd.ones(1))[0], y.asnumpy())


def test_get_symbol_repeats_internal_steps_for_their_own_shapes():
    x = leaf(np.arange(9).reshape(1, 1, 3, 3))
    with autograd.record():
        y = nd.diag(
            nd.Convolution(x, x, kernel=(3, 3), pad=(1, 1), num_filter=1, no_bias=True)[0, 0]
        )
    graph = autograd.get_symbol(y)
    equal(graph.eval(var0=x)[0], y.asnumpy())
    with pytest.raises(ValueError, match="shape"):
        graph.eval(var0=nd.ones((1, 1, 2, 2)))


class Product(autograd.Function):
    def forward(self, a, b):
        assert not autograd.is_recording()
        result = a * b
        self.save_for_backward(a, "not an array", b, result)
        return result, a

    def backward(self, d_product, d_a):
        a, _, b, _ = self.saved_tensors
        return d_product * b + d_a, d_product * a


class Negative(autograd.Function):
    def forward(self, x):
        self.x = x
        return -x

    def backward(self, head):
        head *= -1
        return head


def test_a_function_has_its_own_gradient_of_the_values_that_it_saved():
    a, b = leaf([2]), leaf([5], "add")
    with autograd.record():
        product, same = Product()(a, b)
        total = product * 10 + same
    a[:] = b[:] = 0
    total.backward()
    assert (a.grad.asscalar(), b.grad.asscalar()) == (51, 20)


def test_a_function_may_write_into_its_head_gradient():
    x, head = leaf([1]), nd.array([3])
    with autograd.record():
        y = Negative()(x) + x * 10
    y.backward(head)
    assert (x.grad.asscalar(), head.asscalar()) == (27, 3)


def test_a_function_is_freed_with_its_outputs():
    gc.disable()
    try:
        function = Product()
        alive = weakref.ref(function)
        with autograd.record():
            outputs = function(leaf([2]), leaf([5]))
        del function
        assert alive()
        del outputs
        assert not alive()
    finally:
        gc.enable()


def test_a_long_chain_of_functions_is_freed_without_recursion():
    y = x = leaf([1])
    with autograd.record():
        for _ in range(5000):
            y = Negative()(y)
    y.backward(retain_graph=True)
    del y
    equal(x.grad, [1])


def test_a_functions_errors_reach_the_caller():
    class Failing(Negative):
        def backward(self, head):
            raise KeyError("mine")

    class TooFew(Product):
        def backward(self, *heads):
            return heads[0]

    x = leaf(np.ones(1 << 16))  # large enough for the library to give up the GIL
    once = Negative()
    with autograd.record():
        failing, too_few, y = Failing()(x), TooFew()(x, x)[0], once(x)
        with pytest.raises(mx.MXNetError, match="once"):
            once(x)
        (slope,) = autograd.grad(y, x, create_graph=True)
    with pytest.raises(KeyError, match="mine"):
        failing.backward()
    with pytest.raises(mx.MXNetError, match="2 arrays"):
        too_few.backward()
    with pytest.raises(mx.MXNetError, match="second derivative"):
        slope.backward()
