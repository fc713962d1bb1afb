"""Every call gives a result or an error, however bad its arguments."""

import re

import pytest
from processes import run_python

from mxlite import autograd, nd


def test_a_sample_of_generated_calls():
    status, output = run_python("-m", "bad_calls", "--calls", 4000)
    assert status == 0, output
    results, errors, _ = map(int, re.findall(r"\d+", output.splitlines()[-1]))
    assert min(results, errors) > 1000


@pytest.mark.parametrize("operator", [nd.softmax, nd.log_softmax, nd.L2Normalization])
def test_the_gradient_of_an_empty_array_takes_no_time(operator):
    x = nd.zeros((2**50, 0))
    x.attach_grad()
    with autograd.record():
        y = operator(x)
    y.backward()
    assert x.grad.shape == x.shape


def test_layers_do_not_walk_the_long_axes_of_an_empty_array():
    x, vector = nd.zeros((2**50, 1, 0)), nd.ones((1,))
    assert nd.BatchNorm(x, vector, vector, vector, vector).shape == x.shape
    with pytest.raises(ValueError, match="empty"):
        nd.Pooling(nd.zeros((1, 1, 2**50, 0)), global_pool=True)
