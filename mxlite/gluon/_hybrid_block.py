"""Blocks that can run as graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from .. import autograd, ndarray, symbol
from .._files import Path
from .._monitoring import HookedGraph
from .._nesting import leaves, map_leaves
from ..base import MXNetError, MXTypeError, MXValueError
from ..context import Context
from ..ndarray import NDArray
from ..symbol import Symbol, tracing
from . import _caching
from ._block import Block, _left_to_subclasses
from ._formats import flatten, signature
from ._parameter import Parameter
from ._parameter_dict import ParameterDict
from ._tracing import Call, Trace

_get_mode, _RECORDING, _TRAINING = autograd._get_mode, autograd._RECORDING, autograd._TRAINING
_open_contexts = Context._stack
_CPU = 1, 0


@cache
def _context(device: tuple[int, int]) -> Context:
    return Context(Context.devtype2str[device[0]], device[1])


def _device_of(args: Sequence[Any]) -> tuple[int, int] | None:
    """The device of the first array, or None if there are symbols instead."""
    flat = leaves(args)
    arrays = [x for x in flat if isinstance(x, NDArray)]
    if any(isinstance(x, Symbol) for x in flat) == bool(arrays):
        raise MXValueError("the inputs of a hybrid block must include arrays or symbols, not both")
    return arrays[0]._device if arrays else None


class HybridBlock(Block):
    """A block that runs on arrays or as a graph. Subclasses define `hybrid_forward(F, x, ...)`.

    `F` is `nd` or `sym`, and the block's parameters arrive as keywords. After `hybridize` it is
    traced once for each training mode, recording mode and nesting of inputs.
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._active = False
        self._cache, self._dependents = _caching.GraphCache(), _caching.Dependents()
        self._in_format: Any = None
        self._out_format: Any = None
        self._op_hook: tuple[Callable[..., Any], bool] | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if isinstance(value, Parameter):
            self._clear_cached_op()

    def register_child(self, block: Block, name: str | None = None) -> None:
        if not isinstance(block, HybridBlock):
            raise MXValueError(
                f"the children of a HybridBlock must be HybridBlocks, which {type(block).__name__} "
                f"is not; for Sequential there is HybridSequential"
            )
        super().register_child(block, name)
        self._clear_cached_op()

    def _clear_cached_op(self) -> None:
        """Forget every graph that this block is part of."""
        self._cache.clear()
        self._dependents.forget_graphs()

    def hybridize(
        self,
        active: bool = True,
        backend: str | None = None,
        clear: bool = True,
        static_alloc: bool = False,
        static_shape: bool = False,
        inline_limit: int = 2,
        forward_bulk_size: int | None = None,
        backward_bulk_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        """Run as a graph from now on.

        All but `active` and `clear` tuned MXNet's speed, and a plan needs none of them.
        """
        if kwargs and backend is None:
            raise MXTypeError(f"hybridize has no option {', '.join(kwargs)}")
        self._active = active
        if clear:
            self._cache.clear()
        super().hybridize(active)

    def optimize_for(self, x: Any, *args: Any, clear: bool = False, **kwargs: Any) -> None:
        """Hybridize, and build the graph for these inputs. Every graph is optimized anyway."""
        self.hybridize(True, clear=clear, **kwargs)
        self._prepare_call((x, *args))

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        super().register_op_hook(callback, monitor_all)
        self._op_hook = callback, monitor_all
        self._cache.calls.clear()

    def cast(self, dtype: Any) -> None:
        self._clear_cached_op()
        super().cast(dtype)

    # ---- Calling ----

    def forward(self, x: Any, *args: Any) -> Any:
        if self._active:
            inputs = (x,) + args  # noqa: RUF005  (quicker than unpacking)
            nesting = x._device if not args and type(x) is NDArray else signature(inputs)
            key = _get_mode(_TRAINING), _get_mode(_RECORDING), nesting
            call = self._cache.calls.get(key)
            if call is not None:
                return call.run(inputs)
            if _device_of(inputs) is not None:
                return self._prepare_call(inputs, key).run(inputs)
        device = x._device if type(x) is NDArray else _device_of((x, *args))
        for other in args:
            if type(other) is Symbol:
                _device_of((x, other))  # which refuses a mixture
        if device is None:
            return self._forward_symbols(x, *args)
        weights = self._cache.weights.get(device)
        if weights is None:
            weights = self._prepare_weights((x, *args), device)
        if device != _CPU or _open_contexts.scopes:
            with _context(device):  # for the arrays that it makes from nothing
                return self.hybrid_forward(ndarray, x, *args, **weights)
        if args or weights:
            return self.hybrid_forward(ndarray, x, *args, **weights)
        return self.hybrid_forward(ndarray, x)  # a plain call is much the quickest

    hybrid_forward: Callable[..., Any] = _left_to_subclasses("hybrid_forward")

    def _forward_symbols(self, *args: Any) -> Any:
        weights = {name: param.var() for name, param in self._reg_params.items()}
        with self.name_scope():
            return self.hybrid_forward(symbol, *args, **weights)

    def _prepare_weights(self, args: Sequence[Any], device: tuple[int, int]) -> dict[str, NDArray]:
        with _caching.lock:
            self._finish_deferred_init(self._reg_params, args)
            weights = {name: p.data(_context(device)) for name, p in self._reg_params.items()}
            if _are_plain(self._reg_params):
                self._cache.weights[device] = weights
                for param in self._reg_params.values():
                    param._dependents.add(self._cache)
        return weights

    def _prepare_call(self, args: Sequence[Any], key: Any = None) -> Call:
        flatten(args, "inputs")
        contexts = [x.context for x in leaves(args) if x is not None]
        if len({ctx.device_id for ctx in contexts}) > 1:
            raise MXValueError(
                f"the inputs of a hybridized block are in several contexts: {contexts}"
            )
        with _caching.lock:
            trace = self._cached_trace(args)
            self._finish_deferred_init(trace.params, args)
            hooked = HookedGraph(trace.output, *self._op_hook) if self._op_hook else None
            call = Call(trace, args, contexts[0], hooked)
            if key and _are_plain(trace.params):
                self._cache.calls[key] = call
        return call

    def _finish_deferred_init(self, params: dict[str, Parameter], args: Sequence[Any]) -> None:
        if any(param._deferred_init for param in params.values()):
            self.infer_shape(*args)
            for param in params.values():
                param._finish_deferred_init()

    # ---- Its graph ----

    def _trace(self, args: Sequence[Any]) -> Trace:
        number = len(_arrays(args))
        inputs = [symbol.var(f"data{i}" if number > 1 else "data") for i in range(number)]
        unused = iter(inputs)
        stand_ins = map_leaves(lambda x: next(unused) if isinstance(x, NDArray) else x, args)
        with tracing.standing_for_arrays(will_run=self._active):
            result = self._forward_symbols(*stand_ins)
        outputs, out_format = flatten(result, "outputs")
        output = symbol.Group([x for x in outputs if x is not None])
        return Trace(inputs, output, out_format, self._graph_params())

    def _graph_params(self) -> dict[str, Parameter]:
        params = ParameterDict()
        for block in self._descendants():
            for param in (*block.params.values(), *block._reg_params.values()):
                params.update({param.name: param})
        return params._params

    def _cached_trace(self, args: Sequence[Any]) -> Trace:
        in_format = flatten(args, "inputs")[1]
        key = autograd.is_training(), autograd.is_recording(), str(in_format)
        trace = self._cache.traces.get(key)
        if trace is None:
            trace = self._cache.traces[key] = self._trace(args)
            self._in_format, self._out_format = in_format, trace.out_format
            for source in (*self._descendants(), *trace.params.values()):
                source._dependents.add(self._cache)
        return trace

    @property
    def _cached_graph(self) -> Any:
        """The inputs and the output of the latest trace, of one for prediction if there is one."""
        if not self._cache.traces:
            return ()
        trace = self._cache.traces[min(reversed(self._cache.traces), key=lambda modes: modes[:2])]
        return trace.inputs, trace.output

    def _get_graph(self, *args: Any) -> tuple[list[Symbol], Symbol]:
        trace = self._cached_trace(args)
        return trace.inputs, trace.output

    def infer_shape(self, *args: Any) -> None:
        """Fill in the parameters' shapes from those of the inputs."""
        trace = self._cached_trace(args) if self._active else self._trace(args)
        trace.infer_shapes(_arrays(args))

    def infer_type(self, *args: Any) -> None:
        """Fill in the parameters' dtypes from those of the inputs."""
        self._trace(args).infer_dtypes(_arrays(args))

    def export(self, path: Path, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        """Write path-symbol.json and path-0000.params, for `SymbolBlock.imports` or a Module."""
        if not self._cached_graph:
            raise MXNetError("hybridize the block and call it once before exporting it")
        graph, params = self._cached_graph[1], self._graph_params()
        kinds = dict.fromkeys(graph.list_arguments(), "arg")
        kinds |= dict.fromkeys(graph.list_auxiliary_states(), "aux")
        arrays = {f"{kinds[name]}:{name}": p._mean() for name, p in params.items() if name in kinds}
        ndarray.save(f"{path}-{epoch:04d}.params", arrays)
        graph.save(f"{path}-symbol.json", remove_amp_cast=remove_amp_cast)


def _are_plain(params: dict[str, Parameter]) -> bool:
    """A subclass of Parameter may compute its data anew each time, as weight dropout does."""
    return all(type(param).data is Parameter.data for param in params.values())


def _arrays(args: Sequence[Any]) -> list[NDArray]:
    return [x for x in leaves(args) if isinstance(x, NDArray)]
