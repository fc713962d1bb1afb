"""Automatic differentiation of array code. Its modes are kept for each thread."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import c_int, c_void_p
from typing import Any

from . import _frontend
from ._arguments import refuse
from ._library import check, handles, lib
from .base import MXValueError

_RECORDING, _TRAINING, _READS_LIVE = range(3)
_RETAIN_GRAPH, _CREATE_GRAPH, _TRAIN_MODE = 1, 2, 4
_REQUESTS = {"null": 0, "write": 1, "add": 2}
_get_mode, _set_mode = lib.mxl_autograd_get_mode, lib.mxl_autograd_set_mode


def is_recording() -> bool:
    return bool(_get_mode(_RECORDING))


def is_training() -> bool:
    return bool(_get_mode(_TRAINING))


def set_recording(is_recording: bool) -> bool:
    """Turn recording on or off, and return what it was."""
    return bool(_set_mode(_RECORDING, bool(is_recording)))


def set_training(train_mode: bool) -> bool:
    """Turn training mode on or off, and return what it was."""
    return bool(_set_mode(_TRAINING, bool(train_mode)))


class _Modes:
    """Sets some modes inside a `with` block."""

    __slots__ = ("_outer", "_values")

    def __init__(self, values: dict[int, bool]) -> None:
        self._values = values
        self._outer: list[list[tuple[int, int]]] = []

    def __enter__(self) -> None:
        self._outer.append([(m, _set_mode(m, bool(value))) for m, value in self._values.items()])

    def __exit__(self, *exception: object) -> None:
        for mode, value in self._outer.pop():
            _set_mode(mode, value)


def record(train_mode: bool = True) -> _Modes:
    """A block whose computations can be differentiated."""
    return _Modes({_RECORDING: True, _TRAINING: train_mode})


def pause(train_mode: bool = False) -> _Modes:
    """A block that is not recorded."""
    return _Modes({_RECORDING: False, _TRAINING: train_mode})


def train_mode() -> _Modes:
    """A block in which operators such as Dropout behave as in training."""
    return _Modes({_TRAINING: True})


def predict_mode() -> _Modes:
    """A block in which operators such as Dropout behave as in prediction."""
    return _Modes({_TRAINING: False})


def _executor_modes(recording: bool, training: bool) -> _Modes:
    """An Executor's backward reads its bound arrays as they are by then, so nothing is copied."""
    return _Modes({_RECORDING: recording, _TRAINING: training, _READS_LIVE: recording})


def _arrays(values: Any, what: str, allow_none: bool = False) -> Sequence[Any]:
    arrays = tuple(values) if isinstance(values, (list, tuple)) else (values,)
    for x in arrays:
        if not isinstance(x, _frontend.ndarray.NDArrayBase) and not (allow_none and x is None):
            refuse(what, "an NDArray or a list of them", x)
    return arrays


def mark_variables(variables: Any, gradients: Any, grad_reqs: Any = "write") -> None:
    """Make arrays into variables, whose gradients backward puts into `gradients`."""
    variables, gradients = _arrays(variables, "variables"), _arrays(gradients, "gradients")
    requests = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else grad_reqs
    if not len(variables) == len(gradients) == len(requests):
        raise MXValueError("each variable needs one gradient array and one grad_req")
    for request in requests:
        if request not in _REQUESTS:
            raise MXValueError(f"grad_req must be write, add or null, not {request!r}")
    for variable, gradient, request in zip(variables, gradients, requests, strict=True):
        check(lib.mxl_autograd_mark(variable.handle, gradient.handle, _REQUESTS[request]))


def _take_fresh_grads(variables: Sequence[Any]) -> list[int]:
    """The positions of those whose gradient backward has not written since the last such call."""
    stale, count = (c_int * len(variables))(), (c_int * 1)()
    check(lib.mxl_autograd_take_fresh(handles(variables), len(variables), stale, count))
    return stale[: count[0]]


def _heads(heads: Any, head_grads: Any) -> tuple[Any, Any, int]:
    heads = _arrays(heads, "heads")
    if head_grads is None:
        return handles(heads), None, len(heads)
    head_grads = _arrays(head_grads, "head_grads", allow_none=True)
    if len(head_grads) != len(heads):
        raise MXValueError(f"there are {len(heads)} heads but {len(head_grads)} head gradients")
    return handles(heads), handles(head_grads), len(heads)


def backward(
    heads: Any, head_grads: Any = None, retain_graph: bool = False, train_mode: bool = True
) -> None:
    """Compute the gradients of all the variables that `heads` were recorded from."""
    flags = _RETAIN_GRAPH * bool(retain_graph) | _TRAIN_MODE * bool(train_mode)
    check(lib.mxl_autograd_backward(*_heads(heads, head_grads), flags))


def grad(
    heads: Any,
    variables: Any,
    head_grads: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    train_mode: bool = True,
) -> Any:
    """Return a list of the gradients for `variables`, and leave their `grad` arrays alone.

    With `create_graph` the results are recorded in turn, for higher derivatives.
    """
    variables = _arrays(variables, "variables")
    retains = create_graph if retain_graph is None else retain_graph
    flags = _RETAIN_GRAPH * bool(retains) | _CREATE_GRAPH * bool(create_graph)
    flags |= _TRAIN_MODE * bool(train_mode)
    results: Any = (c_void_p * len(variables))()
    targets = handles(variables), len(variables), results
    check(lib.mxl_autograd_grad(*_heads(heads, head_grads), flags, *targets))
    return [_frontend.ndarray.wrap(handle) for handle in results]
