"""The write gate: what tapes and packed weights see of writes, and what they cost in memory."""

import numpy as np
from numpy.testing import assert_array_equal
from processes import resident_megabytes

from mxlite import autograd, nd


def test_a_tape_keeps_only_the_rows_that_it_read_of_a_buffer():
    buffer, weight, total = nd.zeros((400, 2000)), nd.ones((2000,)), 0
    weight.attach_grad()
    before = resident_megabytes()
    for step in range(400):
        buffer[0], buffer[step] = -1, step
        with autograd.record():
            total = total + nd.dot(buffer[step], weight)
    assert resident_megabytes() - before < 100
    total.backward()
    assert_array_equal(weight.grad.asnumpy(), sum(range(400)))


def test_packed_forms_of_many_views_stay_within_bounds():
    keys, query = nd.ones((1024, 512)), nd.ones((1, 512))
    before = resident_megabytes()
    for length in range(768, 1024):
        for _ in range(2):
            assert nd.dot(query, keys[:length], transpose_b=True)[0, -1].asscalar() == 512
    assert resident_megabytes() - before < 100


def test_a_head_gradient_may_be_a_gradient_array():
    a, b = nd.ones((2, 1)), nd.ones((2, 1))
    a.attach_grad()
    b.attach_grad()
    a.grad[:] = 1
    with autograd.record():
        y = 2 * a + b
    y.backward(a.grad.reshape((2,)))
    assert_array_equal(np.hstack([a.grad.asnumpy(), b.grad.asnumpy()]), [[2, 1], [2, 1]])


def test_a_large_result_that_takes_over_out_is_seen_by_views_and_spares_the_tape():
    identity, out = nd.eye(200), nd.ones((200, 200))
    row, x = out[3], nd.ones((200, 200))
    x.attach_grad()
    gradient_row = x.grad[0]
    with autograd.record():
        y = x * out
    nd.dot(identity * 5, identity, out=out)
    y.backward()
    assert_array_equal(row.asnumpy(), 5 * (np.arange(200) == 3))
    assert_array_equal(gradient_row.asnumpy(), 1)
