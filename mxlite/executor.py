"""A Symbol bound to arrays."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import autograd
from ._arguments import refuse
from .base import MXNetError, MXValueError
from .context import Context
from .ndarray import CachedOp, NDArray, invoke, zeros

if TYPE_CHECKING:
    from .symbol import Symbol
    from .symbol.inference import Inferred


class Executor:
    """Runs a graph forward and backward on the arrays that it was bound to.

    It reads them as they are at each call, and `outputs` are overwritten by the next.
    """

    def __init__(
        self,
        symbol: Symbol,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        op: CachedOp | None = None,
    ) -> None:
        if not isinstance(ctx, Context):
            refuse("ctx", "a Context", ctx)
        arg_names, aux_names = symbol.list_arguments(), symbol.list_auxiliary_states()
        self.arg_dict = _by_name(args, arg_names, "args")
        self.grad_dict = _by_name(args_grad or {}, arg_names, "args_grad", optional=True)
        self.aux_dict = _by_name(aux_states or {}, aux_names, "aux_states")
        self.arg_arrays = [self.arg_dict[name] for name in arg_names]
        self.grad_arrays = [self.grad_dict[name] for name in arg_names]
        self.aux_arrays = [self.aux_dict[name] for name in aux_names]
        self._symbol, self._ctx, self._op = symbol, ctx, op or CachedOp(symbol)
        self._grad_req = _requests(grad_req, arg_names)

        # Views of the caller's arrays become the variables, so that those stay as they are.
        views = {name: x.detach() for name, x in (self.arg_dict | self.aux_dict).items()}
        self._variables = []
        for name, gradient in self.grad_dict.items():
            if gradient is not None and self._grad_req[name] != "null":
                autograd.mark_variables(views[name], gradient, self._grad_req[name])
                self._variables.append(views[name])
        self._inputs = [views[name] for name in symbol.list_inputs()]
        self._recorded: list[NDArray] | None = None
        self._has_run = False
        self.outputs = self._allocate_outputs(views)

    def _allocate_outputs(self, inputs: Mapping[str, NDArray]) -> list[Any]:
        """Outputs whose shapes depend on values only exist after `forward`."""
        found = self._symbol._infer_outputs(inputs)
        self._has_fixed_outputs = all(x.has_shape and x.dtype for x in found)
        return [zeros(x.shape, self._ctx, x.dtype) for x in found if self._has_fixed_outputs]

    @property
    def output_dict(self) -> dict[str, NDArray]:
        return dict(zip(self._symbol.list_outputs(), self.outputs, strict=False))

    def _run(self, is_train: bool, records: bool) -> list[NDArray]:
        self._recorded = None  # frees the last pass's values first
        with autograd._executor_modes(records, is_train):
            results = invoke(self._op, self._inputs)
        results = results if isinstance(results, list) else [results]
        if records:
            self._recorded = results
        return results

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Copy the keywords into the arguments of those names, and compute `outputs`."""
        for name, value in kwargs.items():
            if name not in self.arg_dict:
                raise MXValueError(f"the symbol has no argument called {name}")
            if tuple(value.shape) != self.arg_dict[name].shape:
                bound = self.arg_dict[name].shape
                raise MXValueError(f"{name} is bound with the shape {bound}, not {value.shape}")
        with autograd.pause():
            for name, value in kwargs.items():
                self.arg_dict[name][...] = value
            results = self._run(bool(is_train), bool(is_train and self._variables))
            self._has_run = True
            if not self._has_fixed_outputs:
                self.outputs = [result.detach() for result in results]
            for output, result in zip(self.outputs, results, strict=True):
                output[...] = result
        return self.outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Compute `grad_arrays` from the outputs' gradients, which default to ones."""
        if not self._has_run:
            raise MXNetError("backward needs a forward pass first")
        if not self._variables:
            return
        # A pass in prediction mode is not recorded, as it is seldom differentiated.
        results = self._recorded or self._run(is_train=False, records=True)
        if isinstance(out_grads, Mapping):
            out_grads = [out_grads[name] for name in self._symbol.list_outputs()]
        out_grads = [out_grads] if isinstance(out_grads, NDArray) else list(out_grads or ())
        if len(out_grads) > len(results):
            raise MXValueError(f"there are {len(results)} outputs but {len(out_grads)} gradients")
        out_grads += [None] * (len(results) - len(out_grads))
        pairs = [pair for pair in zip(results, out_grads, strict=True) if pair[0]._is_tracked()]
        autograd.backward([y for y, _ in pairs], [g for _, g in pairs], True, is_train)

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy values into the bound arguments and auxiliary states of the same names."""
        copies = []
        for given, bound in (arg_params, self.arg_dict), (aux_params or {}, self.aux_dict):
            for name, value in given.items():
                if name in bound and value.shape != bound[name].shape:
                    shapes = f"{bound[name].shape}, not {value.shape}"
                    raise MXValueError(f"{name} is bound with the shape {shapes}")
                if name in bound:
                    copies.append((value, bound[name]))
                elif not allow_extra_params:
                    raise MXValueError(f"the symbol has no input called {name}")
        for value, target in copies:
            value.copyto(target)


def allocate(
    symbol: Symbol,
    ctx: Context,
    types: Mapping[str, Inferred],
    grad_req: Any,
    shared_names: Collection[str] = (),
    shared: Executor | None = None,
) -> Executor:
    """An Executor on zeros of these types, and on the named arguments and the states of another."""

    def array(name: str, existing: Mapping[str, Any]) -> NDArray:
        found = existing.get(name)
        if found is not None and found.shape != types[name].shape:
            shapes = f"{found.shape}, but {types[name].shape} is needed"
            raise MXValueError(f"the shared {name} has the shape {shapes}")
        return zeros(types[name].shape, ctx, types[name].dtype) if found is None else found

    def shared_part(arrays: Mapping[str, Any]) -> dict[str, Any]:
        return {name: arrays.get(name) for name in shared_names}

    args, grads = map(shared_part, (shared.arg_dict, shared.grad_dict) if shared else ({}, {}))
    states = shared.aux_dict if shared else {}
    requests = _requests(grad_req, symbol.list_arguments())
    return Executor(
        symbol,
        ctx,
        {name: array(name, args) for name in requests},
        {name: array(name, grads) for name, request in requests.items() if request != "null"},
        requests,
        {name: array(name, states) for name in symbol.list_auxiliary_states()},
        shared._op if shared and shared._symbol is symbol else None,
    )


def _by_name(
    arrays: Any, names: Sequence[str], what: str, optional: bool = False
) -> dict[str, Any]:
    if not isinstance(arrays, Mapping):
        if not isinstance(arrays, (list, tuple)):
            refuse(what, "a list or a dict of NDArrays", arrays)
        if len(arrays) != len(names):
            raise MXValueError(f"{what} needs {len(names)} arrays ({', '.join(names)})")
        if len(set(names)) != len(names):
            raise MXValueError(f"{what} cannot be bound by position, as some names are repeated")
        arrays = dict(zip(names, arrays, strict=True))
    result = {name: arrays.get(name) for name in names}
    for name, x in result.items():
        if x is None and not optional:
            raise MXValueError(f"{what} lacks an array for {name}")
        if x is not None and not isinstance(x, NDArray):
            refuse(f"{name} in {what}", "an NDArray", x)
    return result


def _requests(grad_req: Any, names: Sequence[str]) -> dict[str, str]:
    if isinstance(grad_req, Mapping):
        return {name: grad_req.get(name, "null") for name in names}
    requests = [grad_req] * len(names) if isinstance(grad_req, str) else grad_req
    if len(requests) != len(names):
        raise MXValueError(f"grad_req needs {len(names)} items ({', '.join(names)})")
    return dict(zip(names, requests, strict=True))
