"""Checks of graphs, blocks and optimizers.

A `location` gives the arguments of a graph, as a list or a dict by name. NumPy arrays in it are
converted to `dtype`, unless that is "asnumpy".
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import autograd
from ..base import MXValueError
from ..executor import Executor
from ..ndarray import NDArray, array
from ..ndarray.ndarray import check_dense
from ..symbol import Symbol
from ._comparison import assert_almost_equal, compare_ndarray_tuple, default_numeric_eps
from ._data import rand_ndarray
from ._setting import default_context

__all__ = [
    *("check_consistency", "check_gluon_hybridize_consistency", "check_numeric_gradient"),
    *("check_speed", "check_symbolic_backward", "check_symbolic_forward", "compare_optimizer"),
    *("numeric_grad", "simple_forward"),
]


def _by_name(values: Any, names: Sequence[str]) -> dict[str, Any]:
    if not isinstance(values, Mapping):
        return dict(zip(names, values, strict=False))
    if unknown := values.keys() - set(names):
        raise MXValueError(f"{', '.join(sorted(unknown))} is not among {', '.join(names)}")
    return dict(values)


def _as_array(value: Any, ctx: Any, dtype: Any) -> NDArray:
    if isinstance(value, NDArray):
        return value.as_in_context(ctx)
    keeps_dtype = isinstance(dtype, str) and dtype == "asnumpy"
    return array(value, ctx, np.asarray(value).dtype if keeps_dtype else dtype)


def _bind(
    sym: Symbol, location: Any, aux_states: Any, grad_req: Any, ctx: Any, dtype: Any
) -> Executor:
    """The gradients start from random values, so that one that is not written shows."""
    ctx, names = ctx or default_context(), sym.list_arguments()
    args, states = (
        {name: _as_array(x, ctx, dtype) for name, x in _by_name(values, keys).items()}
        for values, keys in ((location, names), (aux_states or {}, sym.list_auxiliary_states()))
    )
    grads = {name: rand_ndarray(x.shape, dtype=x.dtype, ctx=ctx) for name, x in args.items()}
    return sym.bind(ctx, args, grads, grad_req, states)


def _check_gradients(
    executor: Executor,
    heads: Any,
    expected: Mapping[str, Any],
    rtol: Any,
    atol: Any,
    **options: Any,
) -> None:
    before = {name: executor.grad_dict[name].asnumpy() for name in expected}
    executor.backward(heads)
    requests = dict(zip(executor._arg_names, executor._grad_req, strict=True))
    for name, wanted in expected.items():
        got = executor.grad_dict[name].asnumpy()
        if requests[name] == "add":
            got = got - before[name]
        wanted = before[name] if requests[name] == "null" else wanted
        names = f"the expected gradient of {name}", "computed"
        assert_almost_equal(wanted, got, rtol, atol, names, **options)


def simple_forward(sym: Symbol, ctx: Any = None, is_train: bool = False, **inputs: Any) -> Any:
    """The output, or a list of them, as NumPy arrays."""
    ctx = ctx or default_context()
    executor = sym.bind(ctx, {name: array(x, ctx) for name, x in inputs.items()})
    outputs = [y.asnumpy() for y in executor.forward(is_train)]
    return outputs[0] if len(outputs) == 1 else outputs


def check_symbolic_forward(
    sym: Symbol,
    location: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    ctx: Any = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> list[NDArray]:
    """Compare the outputs in prediction mode with a list, or a dict by name, and return them."""
    outputs = _bind(sym, location, aux_states, "null", ctx, dtype).forward()
    names = sym.list_outputs()
    wanted = [expected[name] for name in names] if isinstance(expected, Mapping) else expected
    for name, want, got in zip(names, wanted, outputs, strict=False):
        labels = f"the expected {name}", "computed"
        assert_almost_equal(want, got, rtol, atol, labels, equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: Any,
    out_grads: Any,
    expected: Any,
    rtol: Any = None,
    atol: Any = None,
    aux_states: Any = None,
    grad_req: Any = "write",
    ctx: Any = None,
    grad_stypes: Any = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> dict[str, NDArray]:
    """Compare the arguments' gradients with a list, or a dict by name, and return them."""
    for stype in _by_name(grad_stypes or {}, sym.list_arguments()).values():
        check_dense(stype)
    executor = _bind(sym, location, aux_states, grad_req, ctx, dtype)
    executor.forward(is_train=True)
    if isinstance(out_grads, Mapping):
        out_grads = [out_grads[name] for name in sym.list_outputs()]
    if isinstance(out_grads, (list, tuple)):
        out_grads = [_as_array(x, executor._ctx, dtype) for x in out_grads]
    expected = _by_name(expected, sym.list_arguments())
    _check_gradients(executor, out_grads, expected, rtol, atol, equal_nan=equal_nan)
    return {name: executor.grad_dict[name] for name in expected}


def _differences(
    executor: Executor, name: str, step: float, weights: Sequence[Any], is_train: bool
) -> np.ndarray:
    """The gradient of the outputs' weighted sum, by central differences."""
    argument, states = executor.arg_dict[name], [x.copy() for x in executor.aux_arrays]

    def evaluate(values: np.ndarray) -> list[np.ndarray]:
        argument[:] = values
        outputs = [y.asnumpy().astype(np.float64) for y in executor.forward(is_train)]
        for state, original in zip(executor.aux_arrays, states, strict=True):
            state[:] = original
        return outputs

    centre = argument.asnumpy()
    gradient = np.zeros_like(centre)
    for i in range(centre.size if centre.dtype.kind == "f" else 0):
        ahead, behind = centre.copy(), centre.copy()
        ahead.flat[i] += step / 2
        behind.flat[i] -= step / 2
        terms = zip(weights, evaluate(ahead), evaluate(behind), strict=False)
        distance = float(ahead.flat[i]) - float(behind.flat[i])
        gradient.flat[i] = sum((w * (a - b)).sum() for w, a, b in terms) / (distance or step)
    argument[:] = centre
    return gradient


def numeric_grad(
    executor: Executor,
    location: Mapping[str, Any],
    aux_states: Any = None,
    eps: float = 1e-4,
    use_forward_train: bool = True,
    dtype: Any = np.float32,
) -> dict[str, np.ndarray]:
    """The gradient of the sum of the first output for each argument in `location`."""
    executor.copy_params_from(location, aux_states)
    return {
        name: _differences(executor, name, eps, [1], use_forward_train).astype(dtype)
        for name in location
    }


def check_numeric_gradient(
    sym: Symbol,
    location: Any,
    aux_states: Any = None,
    numeric_eps: float | None = None,
    rtol: Any = None,
    atol: Any = None,
    grad_nodes: Any = None,
    use_forward_train: bool = True,
    ctx: Any = None,
    grad_stype_dict: Any = None,
    dtype: Any = np.float32,
) -> None:
    """Compare backward with finite differences, for a random weighted sum of the outputs.

    `grad_nodes` lists the arguments to check, or gives each its grad_req; by default it is all.
    """
    for stype in (grad_stype_dict or {}).values():
        check_dense(stype)
    if not isinstance(grad_nodes, Mapping):
        grad_nodes = dict.fromkeys(grad_nodes or sym.list_arguments(), "write")
    executor = _bind(sym, location, aux_states, grad_nodes, ctx, dtype)
    outputs = executor.forward(is_train=True)
    heads = [array(np.random.uniform(0.1, 1.1, y.shape), y.context, y.dtype) for y in outputs]
    weights, expected = [head.asnumpy() for head in heads], {}
    for name in grad_nodes:
        step = numeric_eps or default_numeric_eps().get(np.dtype(executor.arg_dict[name].dtype), 1)
        expected[name] = _differences(executor, name, step, weights, use_forward_train)
    executor.forward(is_train=True)
    _check_gradients(executor, heads, expected, rtol, atol)


def check_consistency(
    sym: Any,
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: Any = "write",
    arg_params: Any = None,
    aux_params: Any = None,
    rtol: Any = None,
    atol: Any = None,
    raise_on_err: bool = True,
    ground_truth: Any = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: Any = np.float64,
) -> dict[str, Any]:
    """Run a symbol, or one from a list, with each dict of arguments for `simple_bind`.

    Outputs and gradients are compared with `ground_truth`, by default those of the most precise
    run, which is returned. Without `raise_on_err`, a difference is only printed.
    """
    symbols = [sym] * len(ctx_list) if isinstance(sym, Symbol) else sym
    executors = [
        symbol.simple_bind(grad_req=grad_req, **setting)
        for symbol, setting in zip(symbols, ctx_list, strict=True)
    ]

    def draw(shape: tuple[int, ...]) -> np.ndarray:
        values = np.random.uniform(-1, 1, shape) if use_uniform else np.random.normal(size=shape)
        return (values * scale).astype(rand_type)

    args = {name: draw(x.shape) for name, x in executors[0].arg_dict.items()} | (arg_params or {})
    for executor in executors:
        for name, x in executor.arg_dict.items():
            x[:] = args[name]
        for name, x in executor.aux_dict.items():
            x[:] = (aux_params or {}).get(name, 0)

    def compare(results: list[dict[str, Any]]) -> dict[str, Any]:
        sizes = [np.dtype(executor.outputs[0].dtype).itemsize for executor in executors]
        truth = ground_truth or {k: x.asnumpy() for k, x in results[np.argmax(sizes)].items()}
        for run, result in enumerate(results):
            for name, x in result.items():
                try:
                    labels = f"{name} of run {run}", "expected"
                    assert_almost_equal(x, truth[name], rtol, atol, labels, equal_nan)
                except AssertionError as error:
                    if raise_on_err:
                        raise
                    print(error)
        return truth

    names = symbols[0].list_outputs()
    truth = compare([_by_name(executor.forward(), names) for executor in executors])
    if grad_req == "null":
        return truth
    heads = [np.random.uniform(-1, 1, y.shape).astype(np.float16) for y in executors[0].outputs]
    results = []
    for executor in executors:
        outputs = executor.forward(is_train=True)
        executor.backward(
            [array(h, y.context, y.dtype) for h, y in zip(heads, outputs, strict=True)]
        )
        gradients = {name: x for name, x in executor.grad_dict.items() if x is not None}
        results.append(_by_name(outputs, names) | gradients)
    return compare(results)


def check_speed(
    sym: Symbol,
    location: Any = None,
    ctx: Any = None,
    N: int = 20,
    grad_req: Any = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """The mean seconds of a "forward" or a "whole" pass. Without `location`, give the shapes."""
    if typ not in ("whole", "forward"):
        raise MXValueError(f"typ must be whole or forward, not {typ!r}")
    shapes = {name: x.shape for name, x in (location or {}).items()}
    executor = sym.simple_bind(ctx or default_context(), grad_req or "write", **shapes | kwargs)
    for name, x in executor.arg_dict.items():
        x[:] = location[name] if name in shapes else np.random.normal(size=x.shape)
    ends = []
    for _ in range(N + 1):  # the first pass builds the plan
        outputs = executor.forward(is_train=typ == "whole")
        if typ == "whole":
            executor.backward(outputs)
        ends.append(time.perf_counter())
    return (ends[-1] - ends[0]) / N


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], Any],
    data_l: Sequence[NDArray],
    numpy_func: Any = None,
    test_grad: bool = True,
    rtol: float = 1e-4,
    atol: float = 1e-4,
) -> None:
    """Compare a block's output and its inputs' gradients before and after `hybridize`."""
    net, runs = net_builder(), []
    net.initialize()
    for is_active in False, True:
        net.hybridize(is_active)
        inputs = [x.detach() for x in data_l]
        for x in inputs:
            x.attach_grad()
        with autograd.record():
            output = net(*inputs)
        if test_grad:
            output.backward()
        runs.append((output, *[x.grad for x in inputs]))
    compare_ndarray_tuple(runs[0], runs[1], rtol, atol)
    if numpy_func:
        assert_almost_equal(output, numpy_func(*[x.asnumpy() for x in data_l]), rtol, atol)


def compare_optimizer(
    opt1: Any,
    opt2: Any,
    shape: Any,
    dtype: Any,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
    ntensors: int = 1,
) -> None:
    """Compare one step of two optimizers. Given a list of shapes, the second takes all at once."""
    check_dense(w_stype)
    check_dense(g_stype)
    is_list = isinstance(shape, list)
    shapes = shape if is_list else [shape] * ntensors
    weights, grads = ([array(np.random.rand(*s), dtype=dtype) for s in shapes] for _ in range(2))
    runs = []
    for optimizer, takes_lists in (opt1, False), (opt2, is_list or ntensors > 1):
        own_weights, own_grads = [x.copy() for x in weights], [x.copy() for x in grads]
        indices = list(range(len(shapes)))
        states = list(map(optimizer.create_state_multi_precision, indices, own_weights))
        columns = indices, own_weights, own_grads, states
        for arguments in [columns] if takes_lists else zip(*columns, strict=True):
            optimizer.update_multi_precision(*arguments)
        runs.append((own_weights, states if compare_states else None))
    compare_ndarray_tuple(runs[0], runs[1], rtol, atol)
