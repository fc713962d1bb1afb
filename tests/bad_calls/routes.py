"""The ways in which a call is made, and what must hold whatever it is given."""

import random

import numpy as np
from operator_table.row import function

import mxlite as mx
from mxlite import autograd, nd

from .calls import MOST_ELEMENTS, any_extent

from_numpy = mx._frontend.ndarray.from_numpy


def as_list(result):
    return list(result) if isinstance(result, (list, tuple)) else [] if result is None else [result]


def array_of(x):
    """A third of them start at the second element of their storage, and so are not aligned."""
    if not x.size or x.tobytes()[0] % 3:
        return from_numpy(x)
    return from_numpy(np.concatenate([x.flat[:1], x.reshape(-1)]))[1:].reshape(x.shape)


def arrays_for(call):
    made = {id(x): array_of(x) for x in call.inputs}
    return [made[id(x)] for x in call.inputs]


def symbol_for(call):
    variables = [mx.sym.var(f"in{i}") for i in range(len(call.inputs))]
    return function(mx.sym, call.name)(*variables, **call.attrs)


def among_layers(symbol, shape, rng):
    """So that a plan changes the operator's layout, and fuses it with its neighbours."""
    first = mx.sym.var("in0")
    kernel = (1,) * (len(shape) - 2)
    symbol = symbol(in0=mx.sym.Convolution(first, kernel=kernel, num_filter=shape[1]))[0]
    followers = mx.sym.BatchNorm, mx.sym.relu, mx.sym.LeakyReLU, lambda y: y + mx.sym.var("addend")
    for follower in rng.sample(followers, 2):
        symbol = follower(symbol)
    return symbol


def forward(call, arrays, run):
    """Gives the results of `run()`. If that fails, it must not have changed the inputs."""
    try:
        with autograd.train_mode() if call.train else autograd.predict_mode():
            return as_list(run())
    except mx.MXNetError as error:
        for x, before in zip(arrays, call.inputs, strict=True):
            assert x.asnumpy().tobytes() == before.tobytes(), f"an input changed before: {error}"
        raise


def by_function(call, rng):
    arrays = arrays_for(call)
    return forward(call, arrays, lambda: function(nd, call.name)(*arrays, **call.attrs)) + arrays


def by_invoke_into(call, rng):
    """The targets are fitting arrays, or inputs, which may not fit."""
    op = nd.CachedOp(call.name, len(call.inputs), **call.attrs)
    arrays, spare = arrays_for(call), arrays_for(call)
    results = forward(call, spare, lambda: nd.invoke(op, spare))
    targets = [rng.choice([y, y, *arrays]) for y in results]
    return forward(call, arrays, lambda: nd.invoke(op, arrays, out=targets))


def by_graph(call, rng):
    arrays, symbol = arrays_for(call), symbol_for(call)
    if rng.random() < 0.2:
        symbol = mx.sym.load_json(symbol.tojson())
    out = rng.choice(arrays) if arrays and rng.random() < 0.2 else None
    return forward(call, arrays, lambda: nd.invoke(nd.CachedOp(symbol), arrays, out=out))


def by_backward(call, rng):
    arrays, is_second_order = arrays_for(call), rng.random() < 0.25
    variables = [x for x in arrays if rng.random() < 0.8]
    for x in variables:
        x.attach_grad(rng.choice(("write", "add")))
    with autograd.record():
        heads = forward(call, arrays, lambda: function(nd, call.name)(*arrays, **call.attrs))
        if is_second_order and heads and variables:
            heads = autograd.grad(heads, variables, create_graph=True)
    autograd.backward(heads)
    return [x.grad for x in variables]


def by_executor(call, rng):
    """Inference gives the other inputs their shapes, so they follow the attributes."""
    symbol, known = symbol_for(call), call.inputs[: rng.choice((1, 1, 2, 99))]
    shapes = {f"in{i}": x.shape for i, x in enumerate(known)}
    dtypes = {f"in{i}": x.dtype for i, x in enumerate(known)}
    if known and 3 <= known[0].ndim <= 5 and rng.random() < 0.5:
        symbol = among_layers(symbol, known[0].shape, rng)
    executor = symbol.simple_bind(mx.cpu(), type_dict=dtypes, **shapes)
    given = {f"in{i}": x for i, x in enumerate(call.inputs)}
    for name, x in zip(symbol.list_arguments(), executor.arg_arrays, strict=True):
        x[...] = from_numpy(given[name]) if name in given and given[name].shape == x.shape else 1
    outputs = executor.forward(is_train=call.train)
    executor.backward()
    return outputs + executor.grad_arrays


def by_inference(call, rng):
    """Shapes that no memory could hold, and ones that are partly unknown."""
    symbol, swaps = symbol_for(call), {}

    def swapped(extent):
        return swaps.setdefault(extent, any_extent(rng) if rng.random() < 0.4 else extent)

    known = {f"in{i}": x for i, x in enumerate(call.inputs) if rng.random() < 0.7}
    if rng.random() < 0.3:  # so that inference also runs from the output to the inputs
        shape = [swapped(n) for n in call.inputs[0].shape] if call.inputs else [any_extent(rng)]
        symbol = mx.sym.elemwise_add(symbol[0], mx.sym.var("other", shape=shape))
    symbol.infer_type_partial(**{name: x.dtype for name, x in known.items()})
    symbol.infer_shape_partial(**{name: tuple(map(swapped, x.shape)) for name, x in known.items()})
    return []


ROUTES = {
    by_function: 3,
    by_invoke_into: 2,
    by_graph: 2,
    by_backward: 6,
    by_executor: 3,
    by_inference: 2,
}


def make(call, route, seed):
    """Whether the call gave a result. The only other outcome allowed is an error of mxlite's.

    Some calls are made twice: a result that differs has come from uninitialised memory.
    """

    def attempt():
        mx.random.seed(seed)
        return route(call, random.Random(seed))

    try:
        attempts = [attempt() for _ in range(2 if seed % 4 == 0 else 1)]
    except mx.MXNetError as error:
        assert not any(word in str(error) for word in ("std::", "_M_", "basic_string")), error
        return False
    for results in zip(*attempts, strict=True):
        if results[0] is not None and 0 < results[0].size <= MOST_ELEMENTS:
            values = [y.asnumpy() for y in results]
            is_same = values[0].tobytes() == values[-1].tobytes()
            assert is_same or np.array_equal(*values, equal_nan=True), "two results differ"
    return True
