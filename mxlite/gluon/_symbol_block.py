"""A block made from a graph."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import symbol
from .._files import Path
from .._nesting import leaves
from ..base import MXAssertionError, MXValueError
from ..symbol import Symbol, inference
from ._formats import flatten, regroup_outputs
from ._hybrid_block import HybridBlock, _arrays
from ._parameter import Contexts
from ._parameter_dict import ParameterDict
from ._tracing import Trace


class SymbolBlock(HybridBlock):
    """A block that computes `outputs` from the variables `inputs`.

    All other variables become its parameters, or are taken from `params`.
    """

    def __init__(self, outputs: Any, inputs: Any, params: ParameterDict | None = None) -> None:
        super().__init__()
        self._prefix, self._params = "", ParameterDict("", params)
        self._active = True
        if isinstance(outputs, (list, tuple)) and len(outputs) == 1:
            outputs = outputs[0]
        given, self._in_format = flatten(
            [inputs] if isinstance(inputs, Symbol) else inputs, "inputs"
        )
        results, self._out_format = flatten(outputs, "outputs")
        self._inputs = symbol.Group([x for x in given if x is not None])._outputs()
        self._output = symbol.Group([x for x in results if x is not None])
        for x in self._inputs:
            if x.get_internals()._num_outputs != 1:
                raise MXAssertionError(f"the inputs must be variables, which {x.name} is not")
        self._add_parameters()

    def _add_parameters(self) -> None:
        graph, input_names = self._output, {x.name for x in self._inputs}
        internals = graph.get_internals()
        positions = {name: i for i, name in enumerate(internals.list_outputs())}
        inferred = dict(inference.infer(graph, {}, {})[0])
        states = graph.list_auxiliary_states()
        for name in graph.list_arguments() + states:
            if name in input_names or self._params._get_impl(name) is not None:
                continue
            variable = internals._output(positions[name])
            param = self._params.get(
                name,
                grad_req="null" if name in states else "write",
                dtype=inferred[name].dtype or "float32",
                init=variable.attr("__init__"),
                allow_deferred_init=True,
            )
            param._var = (name, param.dtype), variable
        start = len(os.path.commonprefix(list(self._params)))  # noqa: RUF071  (these are not paths)
        self._reg_params = {name[start:]: param for name, param in self._params.items()}

    @staticmethod
    def imports(
        symbol_file: Path,
        input_names: str | Sequence[str],
        param_file: Path | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """Read what `export` or a Module saved. The parameters keep their saved dtypes."""
        names = [input_names] if isinstance(input_names, str) else input_names
        dtype = "float32" if param_file is None else None
        block = SymbolBlock(symbol.load(symbol_file), [symbol.var(x, dtype=dtype) for x in names])
        if param_file is not None:
            block.params.load(param_file, ctx, allow_missing, ignore_extra, "", True, "saved")
        return block

    def __repr__(self) -> str:
        counts = f"{len(self._inputs)} -> {self._output._num_outputs}"
        return f"{type(self).__name__}(\n{self._output} : {counts}\n)"

    def hybridize(self, *args: Any, **kwargs: Any) -> None:
        """It always runs as a graph."""
        super().hybridize(*args, **kwargs)
        self._active = True

    def cast(self, dtype: Any) -> None:
        """As in a BatchNorm layer, that operator's parameters are float32 beside float16."""
        nodes = self._output._graph()["nodes"]
        norms = [
            node for node in nodes if "BatchNorm" in node["op"] and np.dtype(dtype) == np.float16
        ]
        wide = {nodes[edge[0]]["name"] for node in norms for edge in node["inputs"][1:]}
        for name, param in self._params.items():
            param.cast("float32" if name in wide else dtype)

    def reset_ctx(self, ctx: Contexts) -> None:
        self.collect_params().reset_ctx(ctx)

    def _compose(self, args: Sequence[Any]) -> Symbol:
        given = [x for x in leaves(args) if x is not None]
        self._check_count(len(given))
        sources = {x.name: value for x, value in zip(self._inputs, given, strict=True)}
        names = self._output.list_inputs()
        return self._output._substitute(
            [sources[name] if name in sources else self._params[name].var() for name in names]
        )

    def _check_count(self, count: int) -> None:
        if count != len(self._inputs):
            names = ", ".join(x.name for x in self._inputs)
            raise MXValueError(f"the block takes the inputs {names}, but got {count}")

    def _forward_symbols(self, *args: Any) -> Any:
        return regroup_outputs(self._compose(args)._outputs(), self._out_format)

    def _trace(self, args: Sequence[Any]) -> Trace:
        self._check_count(len(_arrays(args)))
        params = self._graph_params()
        return Trace(self._inputs, self._compose(self._inputs), self._out_format, params)

    @property
    def _cached_graph(self) -> Any:
        return self._inputs, self._compose(self._inputs)
