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
