"""Loops and branches in graphs. Each function is called once, on symbols, to build a subgraph.

The functions may use any symbol from outside. What they make themselves is computed at each step.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import byref, c_void_p
from itertools import count
from typing import Any

from .. import _frontend, attribute
from .. import name as names
from .._control_flow import check_count, check_loop, operands, spread, step_results
from .._library import check, lib
from .._nesting import map_leaves, shaped_like
from ..base import MXAssertionError, MXValueError
from . import nodes, op
from .function import stored_attrs
from .symbol import Symbol

__all__ = ["cond", "foreach", "while_loop"]

_subgraph_numbers = count()


def _split(nested: Any) -> Any:
    """A symbol with several outputs counts as a list, which is what arrays would give."""

    def split(x: Any) -> Any:
        return x._outputs() if isinstance(x, Symbol) and x._num_outputs > 1 else x

    return map_leaves(split, nested)


def _symbols(nested: Any, what: str) -> list[Symbol]:
    return operands(_split(nested), Symbol, what)


class _Subgraph:
    """The operators that are applied from its making until `finish`."""

    def __init__(self, name: str, outer: Sequence[Symbol] = ()) -> None:
        self._name = f"{name}{next(_subgraph_numbers)}"
        self._mark = nodes.variable(self._name, {})
        self._outer = outer
        self.parameters = [nodes.variable(f"{self._name}_in{i}", {}) for i in range(len(outer))]

    def finish(self, results: Sequence[Symbol]) -> None:
        """Sets `graph`; `slots`, where it takes each parameter that it uses, by the parameter's
        position; and `captured`, the symbol from outside for each of its other inputs."""
        if not results:
            raise MXValueError(f"{self._name} has neither outputs nor states")
        # MXNet needs each output to come from an operator of its own.
        whole = nodes.group(
            [op.identity(x, name=f"{self._name}_out{i}") for i, x in enumerate(results)]
        )
        graph, captured = c_void_p(), c_void_p()
        check(lib.mxl_symbol_cut(whole.handle, self._mark.handle, byref(graph), byref(captured)))
        self.graph = _frontend.symbol.wrap(graph.value or 0)
        inputs = _frontend.symbol.wrap(captured.value)._outputs() if captured.value else []
        positions = {x.name: i for i, x in enumerate(self.parameters)}
        self.slots = {positions[x.name]: i for i, x in enumerate(inputs) if x.name in positions}
        self.captured = {i: x for i, x in enumerate(inputs) if x.name not in positions}

    def all_slots(self, what: str) -> list[int]:
        if len(self.slots) != len(self.parameters):
            unused = [x.name for i, x in enumerate(self._outer) if i not in self.slots]
            raise MXAssertionError(f"the body must use all of {what}, but not {', '.join(unused)}")
        return [self.slots[i] for i in range(len(self.slots))]

    def locate(self, inputs: list[Symbol]) -> list[int]:
        """The position in `inputs` of each of its own. They begin with the parameters' values, and
        gain what it captured."""
        positions = {slot: i for i, slot in self.slots.items()}
        for slot, x in self.captured.items():
            positions[slot] = len(inputs)
            inputs.append(x)
        return [positions[slot] for slot in range(len(positions))]


def _apply(kind: str, parts: list[_Subgraph], inputs: list[Symbol], **attrs: Any) -> list[Symbol]:
    graphs = [part.graph for part in parts]
    attrs |= {"num_args": len(parts) + len(inputs), "num_outputs": graphs[-1]._num_outputs}
    attrs |= stored_attrs(attribute.scoped(None))
    name = names.current().get(None, kind)
    return nodes.control_flow(kind, name, attrs, graphs, inputs)._outputs()


def foreach(
    body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach"
) -> Any:
    """Run `outputs, states = body(items, states)` along the first axis of `data`.

    Returns the stacked outputs and the last states. Each of these may be a nested list of symbols.
    """
    pattern = _split([data, init_states])
    sequences = _symbols(data, "the data of foreach")
    states = _symbols(init_states, "the states of foreach")
    part = _Subgraph(name, sequences + states)
    results = body(*shaped_like(pattern, part.parameters))
    outputs, stepped = _split(step_results(results, "foreach"))
    stacked, carried = _symbols(outputs, "the outputs"), _symbols(stepped, "the new states")
    check_count(states, carried, "states")
    part.finish(stacked + carried)
    slots = part.all_slots("the data and the states")
    results = _apply(
        "_foreach",
        [part],
        [*sequences, *states, *part.captured.values()],
        num_out_data=len(stacked),
        in_data_locs=slots[: len(sequences)],
        in_state_locs=slots[len(sequences) :],
        remain_locs=list(part.captured),
    )
    return tuple(shaped_like([outputs, stepped], results))


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: Any = None,
    name: str = "while_loop",
) -> Any:
    """Run `outputs, loop_vars = func(*loop_vars)` while `cond(*loop_vars)` is not zero.

    Returns the last `loop_vars`, after the outputs, which are stacked and padded with zeros to the
    length `max_iterations`.
    """
    pattern, variables = _split(loop_vars), _symbols(loop_vars, "loop_vars")
    most = check_loop(variables, max_iterations)

    test = _Subgraph(f"{name}_cond", variables)
    test.finish(_symbols(cond(*spread(shaped_like(pattern, test.parameters))), "the condition"))

    step = _Subgraph(f"{name}_func", variables)
    results = func(*spread(shaped_like(pattern, step.parameters)))
    outputs, stepped = _split(step_results(results, "while_loop"))
    stacked, carried = _symbols(outputs, "the outputs"), _symbols(stepped, "the new loop_vars")
    check_count(variables, carried, "loop_vars")
    step.finish(stacked + carried)

    inputs = list(variables)
    attrs = {"cond_input_locs": test.locate(inputs), "func_input_locs": step.locate(inputs)}
    results = _apply(
        "_while_loop",
        [test, step],
        inputs,
        num_out_data=len(stacked),
        max_iterations=most,
        func_var_locs=step.all_slots("the loop_vars"),
        **attrs,
    )
    return tuple(shaped_like([outputs, pattern], results))


def cond(
    pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond"
) -> Any:
    """The result of `then_func()` if `pred` is not zero, else that of `else_func()`.

    Only that branch is computed. The two must give the same shapes and dtypes.
    """
    parts, patterns = [], []
    inputs: list[Symbol] = []
    attrs = {}
    for role, function in ("cond", lambda: pred), ("then", then_func), ("else", else_func):
        part = _Subgraph(f"{name}_{role}")
        patterns.append(_split(function()))
        part.finish(_symbols(patterns[-1], "the condition and the results of cond"))
        attrs[f"{role}_input_locs"] = part.locate(inputs)
        parts.append(part)
    check_count(parts[1].graph._outputs(), parts[2].graph._outputs(), "outputs of the branches")
    return shaped_like(patterns[1], _apply("_cond", parts, inputs, **attrs))
