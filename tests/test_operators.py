"""Checks that hold for every operator, on each row of the table."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from operator_table import ROWS
from operator_table.row import function

import mxlite as mx
from mxlite import _records, autograd, nd

TOLERANCES = {"float64": 1e-9, "float32": 2e-5, "float16": 4e-3}


def cases(keep=lambda row, case: True):
    chosen = [
        pytest.param(row, case, id=f"{row.name}-{i}")
        for row in ROWS.values()
        for i, case in enumerate(row.cases)
        if keep(row, case)
    ]
    return pytest.mark.parametrize(("row", "case"), chosen)


def is_repeatable(row, case):
    return not row.tested_elsewhere


def is_differentiable(row, case):
    has_data = any(x.is_data for x in case.inputs)
    return has_data and not (row.no_gradient or row.tested_elsewhere)


def as_list(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


def arrays(values):
    return [nd.array(x, dtype=x.dtype) for x in values]


def mode(case):
    return autograd.train_mode() if case.train else autograd.predict_mode()


def call(row, case, inputs, **extra):
    with mode(case):
        return as_list(function(nd, row.name)(*inputs, **case.attrs, **extra))


def evaluate(row, case, values):
    return [y.asnumpy() for y in call(row, case, arrays(values))]


def assert_close(got, want, dtype, slack=1):
    tolerance = TOLERANCES.get(np.dtype(dtype).name, 0) * slack
    finite = np.abs(want[np.isfinite(want)].astype("float64"))
    assert got.shape == want.shape
    assert_allclose(got, want, rtol=tolerance, atol=tolerance * finite.max(initial=1))


def draw_heads(outputs):
    rng = np.random.default_rng(1)
    return [rng.uniform(-1, 1, y.shape).astype(y.dtype) for y in outputs]


def differentiate(row, case, values, grad_req="write", passes=1):
    inputs = arrays(values)
    variables = [x for x, spec in zip(inputs, case.inputs, strict=True) if spec.is_data]
    for x in variables:
        x.attach_grad(grad_req)
    for _ in range(passes):
        with autograd.record():
            outputs = call(row, case, inputs)
        autograd.backward(outputs, arrays(draw_heads(outputs)))
    return [x.grad.asnumpy() for x in variables]


def weighted_sum(values, weights):
    return sum(np.vdot(x, w) for x, w in zip(values, weights, strict=True))


def slope_along(measure, case, values, directions, step=1e-6):
    """The central difference of measure(values), as the data inputs move in these directions."""

    def moved(distance):
        remaining = iter(directions)
        pairs = zip(values, case.inputs, strict=True)
        return measure([x + distance * next(remaining) if s.is_data else x for x, s in pairs])

    return (moved(step) - moved(-step)) / (2 * step)


def test_every_operator_has_a_row():
    def canonical(name):
        return _records.find_record(name)._description["name"]

    assert set(map(canonical, _records._all_names())) == set(map(canonical, ROWS))


@pytest.mark.parametrize("name", ROWS)
def test_signature_and_description(name):
    operator = function(nd, name)
    assert inspect.getdoc(operator).strip()
    assert inspect.signature(operator).parameters


@cases(is_repeatable)
def test_values(row, case):
    for dtype in row.dtypes:
        values = case.draw(dtype)
        exact = [x.astype("float64") if x.dtype.kind == "f" else x.astype("int64") for x in values]
        wanted = as_list(row.reference(*exact, **case.attrs))
        got = evaluate(row, case, values)
        types = row.result_dtype(**case.attrs) if callable(row.result_dtype) else row.result_dtype
        types = types if isinstance(types, tuple) else [types] * len(got)
        for y, want, result_dtype in zip(got, wanted, types, strict=True):
            assert y.dtype == (result_dtype or case.attrs.get("dtype", dtype))
            want = np.atleast_1d(want)
            if y.dtype.kind != "f":
                assert_array_equal(y, want.astype("int64").astype(y.dtype), strict=True)
            else:
                coarser = min(y.dtype, np.dtype(dtype if dtype in TOLERANCES else y.dtype))
                assert_close(y, want.astype("float64"), coarser)


@cases(is_differentiable)
def test_gradient(row, case):
    values = case.draw("float64")
    heads = draw_heads(evaluate(row, case, values))
    gradients = differentiate(row, case, values)
    if row.gradient:
        wanted = row.gradient(heads, *values, **case.attrs)
        for got, want in zip(gradients, wanted, strict=True):
            assert_close(got, want, "float64")
        return
    rng = np.random.default_rng(2)
    for chosen in range(len(gradients)):
        directions = [rng.normal(size=g.shape) * (i == chosen) for i, g in enumerate(gradients)]
        slope = slope_along(
            lambda moved: weighted_sum(evaluate(row, case, moved), heads), case, values, directions
        )
        assert weighted_sum(gradients, directions) == pytest.approx(slope, rel=1e-5, abs=1e-6)


@cases(is_differentiable)
def test_gradient_in_narrower_dtypes(row, case):
    for dtype in {"float32", "float16"} & set(row.dtypes):
        values = case.draw(dtype)
        wide = [x.astype("float64") if x.dtype == dtype else x for x in values]
        pairs = zip(differentiate(row, case, values), differentiate(row, case, wide), strict=True)
        for got, want in pairs:
            assert_close(got, want, dtype, slack=10)


@cases(lambda row, case: is_differentiable(row, case) and not row.gradient)
def test_second_derivative_is_right_or_refused(row, case):
    values = case.draw("float64")
    inputs = arrays(values)
    variables = [x for x, spec in zip(inputs, case.inputs, strict=True) if spec.is_data]
    for x in variables:
        x.attach_grad()
    with autograd.record():
        outputs = call(row, case, inputs)
        first = autograd.grad(outputs, variables, arrays(draw_heads(outputs)), create_graph=True)
    weights = draw_heads(first)
    try:
        autograd.backward(first, arrays(weights))
    except mx.base.UnsupportedError as error:
        assert "second derivative" in str(error)
        return
    directions = [np.random.default_rng(3).normal(size=x.shape) for x in variables]
    slope = slope_along(
        lambda moved: weighted_sum(differentiate(row, case, moved), weights),
        *(case, values, directions),
    )
    second = [x.grad.asnumpy() for x in variables]
    assert weighted_sum(second, directions) == pytest.approx(slope, rel=1e-4, abs=1e-5)


@cases(is_differentiable)
def test_gradients_accumulate(row, case):
    values = case.draw("float64")
    twice = differentiate(row, case, values, "add", passes=2)
    for got, once in zip(twice, differentiate(row, case, values), strict=True):
        assert_close(got, 2 * once, "float64")


@cases(is_repeatable)
def test_out_may_be_new_or_an_input(row, case):
    values = case.draw(row.dtypes[0])
    wanted = evaluate(row, case, values)
    for reuses_input in False, True:
        inputs, targets = arrays(values), arrays(np.full_like(y, 9) for y in wanted)
        if reuses_input and inputs and inputs[0].shape == targets[0].shape:
            targets[0] = inputs[0] if inputs[0].dtype == targets[0].dtype else targets[0]
        assert call(row, case, inputs, out=targets)[0] is targets[0]
        for target, want in zip(targets, wanted, strict=True):
            assert_array_equal(target.asnumpy(), want)


@cases(is_repeatable)
def test_results_do_not_share_storage_with_inputs(row, case):
    inputs = arrays(case.draw(row.dtypes[0]))
    outputs = call(row, case, inputs)
    before = [x.asnumpy() for x in inputs]
    for y in outputs:
        y[:] = 77
    for x, want in zip(inputs, before, strict=True):
        assert_array_equal(x.asnumpy(), want)


@cases()
def test_invoke_and_graph_agree_with_the_function(row, case):
    values = case.draw(row.dtypes[0])
    wanted = evaluate(row, case, values)
    op = nd.CachedOp(row.name, len(values), **case.attrs)
    names = [f"in{i}" for i in range(len(values))]
    symbol = mx.sym.load_json(mx.sym.invoke(op, [mx.sym.var(name) for name in names]).tojson())
    assert symbol.list_inputs() == names
    shapes = symbol.infer_shape_partial(**{n: x.shape for n, x in zip(names, values, strict=True)})
    for inferred, want in zip(shapes[1], wanted, strict=True):
        assert inferred == want.shape or 0 in inferred or not inferred  # some depend on values
    for cached in op, nd.CachedOp(symbol):
        with mode(case):
            got = as_list(nd.invoke(cached, arrays(values)))
        for y, want in zip(got, wanted, strict=True):
            assert (y.shape, y.dtype) == (want.shape, want.dtype)
            if is_repeatable(row, case):
                assert_close(y.asnumpy(), want, want.dtype)


@pytest.mark.parametrize("row", [row for row in ROWS.values() if row.bad], ids=lambda row: row.name)
def test_bad_calls_raise(row):
    for case in row.bad:
        with pytest.raises(mx.MXNetError):
            call(row, case, arrays(case.draw(row.dtypes[0])))
