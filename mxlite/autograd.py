"""Automatic differentiation of array code. Its modes are kept for each thread."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import c_int, c_void_p
from typing import Any

from . import _callbacks, _frontend
from ._arguments import refuse
from ._library import check, handles, lib, new_handle
from .base import MXAssertionError, MXValueError, UnsupportedError

_RECORDING, _TRAINING, _READS_LIVE = range(3)
_RETAIN_GRAPH, _CREATE_GRAPH, _TRAIN_MODE = 1, 2, 4
_REQUESTS = {"null": 0, "write": 1, "add": 2}
_get_mode, _set_mode = _frontend.ndarray.get_mode, _frontend.ndarray.set_mode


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
    """Sets the training mode, and unless that is None the recording mode, in a `with` block."""

    __slots__ = ("_outer", "_recording", "_training")

    def __init__(self, recording: bool | None, training: bool) -> None:
        self._recording, self._training = recording, bool(training)
        self._outer: list[tuple[int | None, int]] = []

    def __enter__(self) -> None:
        recording = None if self._recording is None else _set_mode(_RECORDING, self._recording)
        self._outer.append((recording, _set_mode(_TRAINING, self._training)))

    def __exit__(self, *exception: object) -> None:
        recording, training = self._outer.pop()
        _set_mode(_TRAINING, training)
        if recording is not None:
            _set_mode(_RECORDING, recording)


def record(train_mode: bool = True) -> _Modes:
    """A block whose computations can be differentiated."""
    return _Modes(True, train_mode)


def pause(train_mode: bool = False) -> _Modes:
    """A block that is not recorded."""
    return _Modes(False, train_mode)


def train_mode() -> _Modes:
    """A block in which operators such as Dropout behave as in training."""
    return _Modes(None, True)


def predict_mode() -> _Modes:
    """A block in which operators such as Dropout behave as in prediction."""
    return _Modes(None, False)


def _arrays(values: Any, what: str, allow_none: bool = False) -> Sequence[Any]:
    arrays = tuple(values) if isinstance(values, (list, tuple)) else (values,)
    for x in arrays:
        if not isinstance(x, _frontend.ndarray.NDArrayBase) and not (allow_none and x is None):
            refuse(what, "an NDArray or a list of them", x)
    return arrays


def _request_code(request: Any) -> int:
    if request not in _REQUESTS:
        raise MXValueError(f"grad_req must be write, add or null, not {request!r}")
    return _REQUESTS[request]


def mark_variables(variables: Any, gradients: Any, grad_reqs: Any = "write") -> None:
    """Make arrays into variables, whose gradients backward puts into `gradients`."""
    variables, gradients = _arrays(variables, "variables"), _arrays(gradients, "gradients")
    requests = [grad_reqs] * len(variables) if isinstance(grad_reqs, str) else grad_reqs
    if not len(variables) == len(gradients) == len(requests):
        raise MXValueError("each variable needs one gradient array and one grad_req")
    codes = list(map(_request_code, requests))
    for variable, gradient, code in zip(variables, gradients, codes, strict=True):
        check(lib.mxl_autograd_mark(variable.handle, gradient.handle, code))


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


def get_symbol(x: Any) -> Any:
    """The recorded computation that gave `x`, as a Symbol.

    Its variables are called var0, var1, ..., and each use of an untracked array const0, const1, ...
    A step that the tape holds in a lower form, such as a convolution, is called recorded_NAME: it
    runs on the recorded shapes alone, and cannot be loaded from a file.
    """
    if not isinstance(x, _frontend.ndarray.NDArrayBase):
        refuse("x", "an NDArray", x)
    return _frontend.symbol.wrap(new_handle(lib.mxl_symbol_from_tape, x.handle))


class Function:
    """A computation with a gradient of its own. Define `forward` and `backward`, and call it once.

    Neither method is recorded. What `forward` passes to `save_for_backward` is in `saved_tensors`
    for `backward`, with the values that it had at the end of `forward`.
    """

    _used = False
    saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *args: Any) -> None:
        self.saved_tensors = args

    def forward(self, *inputs: Any) -> Any:
        """Return an array, or several."""
        raise UnsupportedError(f"{type(self).__name__} does not define forward")

    def backward(self, *output_grads: Any) -> Any:
        """Return a gradient for each input, or None for zeros."""
        raise UnsupportedError(f"{type(self).__name__} does not define backward")

    def __call__(self, *inputs: Any) -> Any:
        if self._used:
            raise MXAssertionError("a Function can be called once; make another for each call")
        self._used = True
        if not is_recording():
            return self.forward(*inputs)
        # The tape holds this object, so the arrays that it sees must not hold the tape.
        views = [x.detach() for x in _arrays(inputs, "the inputs of a Function")]
        with _Modes(False, is_training()):
            results = self.forward(*views)
        outputs = [y.detach() for y in _arrays(results, "the result of forward")]
        kept = [x for x in self.saved_tensors if isinstance(x, _frontend.ndarray.NDArrayBase)]
        operands = [x.handle for x in inputs], [y.handle for y in outputs]
        _callbacks.record(type(self).__name__, *operands, kept, self._differentiate)
        if isinstance(results, (list, tuple)):
            return outputs if isinstance(results, list) else tuple(outputs)
        return outputs[0]

    def _differentiate(self, targets: list[Any], heads: list[Any], kept: list[Any]) -> None:
        restored = iter(kept)
        self.saved_tensors = tuple(
            next(restored, x) if isinstance(x, _frontend.ndarray.NDArrayBase) else x
            for x in self.saved_tensors
        )
        what = f"the result of {type(self).__name__}.backward"
        gradients = _arrays(self.backward(*heads), what, allow_none=True)
        if len(gradients) != len(targets):
            raise MXAssertionError(f"{what} must be {len(targets)} arrays, not {len(gradients)}")
        for target, gradient in zip(targets, gradients, strict=True):
            if target is not None and gradient is not None:
                gradient.copyto(target)
