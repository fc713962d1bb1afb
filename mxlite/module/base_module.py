"""The interface of modules, and the loops that are written on it."""

from __future__ import annotations

import logging
import time
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from .. import metric
from .. import ndarray as nd
from .._files import Path
from ..base import MXAssertionError, MXValueError
from ..initializer import Uniform
from ..io import DataBatch, DataDesc
from ..model import BatchEndParam, Params, _read_params, _write_params
from ..ndarray import NDArray

DEFAULT_INITIALIZER = Uniform(0.01)
DEFAULT_OPTIMIZER_PARAMS = (("learning_rate", 0.01),)


def _as_list(items: Any) -> Sequence[Any]:
    return () if items is None else items if isinstance(items, (list, tuple)) else (items,)


def _complain(message: str, throw: bool) -> None:
    if throw:
        raise MXValueError(message)
    warnings.warn(message, stacklevel=4)


def _check_input_names(symbol: Any, names: Sequence[str], typename: str, throw: bool) -> None:
    arguments = symbol.list_arguments()
    if unknown := [name for name in names if name not in arguments]:
        likely = [a for a in arguments if not a.endswith(("_weight", "_bias", "_gamma", "_beta"))]
        _complain(f"{typename}_names has {unknown}, which the symbol lacks; it has {likely}", throw)


def as_descs(shapes: Any) -> list[DataDesc]:
    return [x if isinstance(x, DataDesc) else DataDesc(*x) for x in shapes]


def _parse_data_desc(
    data_names: Sequence[str], label_names: Sequence[str], data_shapes: Any, label_shapes: Any
) -> tuple[list[DataDesc], Any]:
    """Lists of DataDesc, which must have these names. There need be no labels."""
    data, labels = as_descs(data_shapes), as_descs(label_shapes or ())
    for kind, names, descs in ("data", data_names, data), ("label", label_names, labels):
        given = [desc.name for desc in descs]
        if sorted(given) != sorted(names) and (descs or kind == "data"):
            _complain(f"{kind}_shapes has {given}, but {kind}_names is {names}", kind == "data")
    return data, labels or None


def _notify(callbacks: Any, epoch: int, nbatch: int, eval_metric: Any, variables: Any) -> None:
    for callback in _as_list(callbacks):
        callback(BatchEndParam(epoch, nbatch, eval_metric, variables))


def _epoch(data: Any) -> Iterator[Any]:
    """The remaining batches, or all if the iterator was left at its end, as after `score`."""
    batches = iter(data)
    if (first := next(batches, None)) is None:
        data.reset()
        batches = iter(data)
        if (first := next(batches, None)) is None:
            raise MXValueError("the training data has no batches")
    yield first
    while (batch := next(batches, None)) is not None:  # a second iter() could start it again
        yield batch


class BaseModule:
    """Something that computes forward and backward and updates its parameters.

    The steps of setting one up are `bind`, `init_params` and `init_optimizer`; `fit` does them all.
    A subclass defines these and the other methods that raise here. `sparse_row_id_fn` is passed to
    `prepare`, and has nothing to do for dense parameters.
    """

    def __init__(self, logger: Any = logging) -> None:
        self.logger = logger
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False
        self._symbol: Any = None

    @property
    def symbol(self) -> Any:
        return self._symbol

    def _require(self, params: bool = False, optimizer: bool = False) -> None:
        if not self.binded:
            raise MXAssertionError("call bind first")
        if params and not self.params_initialized:
            raise MXAssertionError("call init_params or set_params first")
        if optimizer and not self.optimizer_initialized:
            raise MXAssertionError("call init_optimizer first")

    def _keeps_binding(self, force_rebind: bool) -> bool:
        if self.binded and not force_rebind:
            self.logger.warning("The module is bound already; pass force_rebind=True to bind again")
        return self.binded and not force_rebind

    def _keeps_params(self, force_init: bool) -> bool:
        if self.params_initialized and not force_init:
            message = "the parameters are initialized already; pass force_init=True to replace them"
            warnings.warn(message, stacklevel=3)
            return True
        self._require()
        return False

    def _keeps_optimizer(self, force_init: bool) -> bool:
        self._require(params=True)
        if self.optimizer_initialized and not force_init:
            self.logger.warning("The module has an optimizer; pass force_init=True to replace it")
        return self.optimizer_initialized and not force_init

    # ---- Loops ----

    def forward_backward(self, data_batch: Any) -> None:
        self.forward(data_batch, is_train=True)
        self.backward()

    def _measure(self, eval_metric: Any, batch: Any) -> None:
        if isinstance(batch, list):
            self.update_metric(eval_metric, [part.label for part in batch], pre_sliced=True)
        else:
            self.update_metric(eval_metric, batch.label)

    def _evaluate(
        self, data: Any, num_batch: int | None, reset: bool, sparse_row_id_fn: Any
    ) -> Iterator[tuple[int, Any]]:
        """Runs forward on each batch in turn."""
        self._require(params=True)
        if reset:
            data.reset()
        limit = None if num_batch is None or num_batch < 0 else num_batch
        for nbatch, batch in enumerate(islice(data, limit)):
            self.prepare(batch, sparse_row_id_fn=sparse_row_id_fn)
            self.forward(batch, is_train=False)
            yield nbatch, batch

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> list[tuple[str, Any]]:
        """The (name, value) pairs of a metric over an iterator."""
        eval_metric, nbatch = metric.create(eval_metric), -1
        eval_metric.reset()
        for nbatch, eval_batch in self._evaluate(eval_data, num_batch, reset, sparse_row_id_fn):
            self._measure(eval_metric, eval_batch)
            if batch_end_callback:
                _notify(batch_end_callback, epoch, nbatch, eval_metric, locals())
        _notify(score_end_callback, epoch, nbatch + 1, eval_metric, locals())
        return eval_metric.get_global_name_value()

    def iter_predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        reset: bool = True,
        sparse_row_id_fn: Any = None,
    ) -> Iterator[tuple[list[NDArray], int, Any]]:
        """For each batch: copies of the outputs without the padding, its number, and itself."""
        for nbatch, batch in self._evaluate(eval_data, num_batch, reset, sparse_row_id_fn):
            yield [y[: len(y) - (batch.pad or 0)].copy() for y in self.get_outputs()], nbatch, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """The outputs over an iterator, joined or by batch; for an array, the first output."""
        if isinstance(eval_data, (NDArray, np.ndarray)):
            self.forward(DataBatch([nd.array(eval_data)]), is_train=False)
            return self.get_outputs()[0].copy()
        batches = [
            y for y, _, _ in self.iter_predict(eval_data, num_batch, reset, sparse_row_id_fn)
        ]
        if not merge_batches:
            return batches
        if len(set(map(len, batches))) > 1:
            raise MXAssertionError("the batches have different outputs; pass merge_batches=False")
        outputs = [nd.concat(*parts, dim=0) for parts in zip(*batches, strict=True)]
        return outputs[0] if len(outputs) == 1 and not always_output_list else outputs

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
    ) -> None:
        """Set up whatever has not been, and train for the epochs from `begin_epoch` to `num_epoch`.

        An epoch-end callback takes (epoch, symbol, arg_params, aux_params), and the others take a
        BatchEndParam. Each may also be a list.
        """
        if num_epoch is None:
            raise MXAssertionError("fit needs num_epoch")
        eval_metric = metric.create(eval_metric)
        if force_rebind or not (self.binded and self.for_training):
            shapes = train_data.provide_data, train_data.provide_label
            self.bind(*shapes, for_training=True, force_rebind=self.binded)
        if monitor is not None:
            self.install_monitor(monitor)
        if force_init or arg_params or aux_params or not self.params_initialized:
            self.init_params(
                initializer=initializer,
                arg_params=arg_params,
                aux_params=aux_params,
                allow_missing=allow_missing,
                force_init=force_init,
            )
        self.init_optimizer(kvstore=kvstore, optimizer=optimizer, optimizer_params=optimizer_params)

        for epoch in range(begin_epoch, num_epoch):
            start, results = time.perf_counter(), None
            eval_metric.reset()
            for nbatch, data_batch in enumerate(_epoch(train_data)):
                self.prepare(data_batch, sparse_row_id_fn=sparse_row_id_fn)
                if monitor is not None:
                    monitor.tic()
                self.forward_backward(data_batch)
                self.update()
                self._measure(eval_metric, data_batch)
                if monitor is not None:
                    monitor.toc_print()
                if batch_end_callback:
                    results = eval_metric.get_global_name_value()  # before a callback resets it
                    _notify(batch_end_callback, epoch, nbatch, eval_metric, locals())
            while self._follow_other_ranks():
                pass
            for result in results or eval_metric.get_global_name_value():
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, *result)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.perf_counter() - start)
            self._end_epoch(epoch, epoch_end_callback)
            if eval_data is not None:
                for result in self.score(
                    eval_data,
                    eval_metric if validation_metric is None else validation_metric,
                    batch_end_callback=eval_batch_end_callback,
                    score_end_callback=eval_end_callback,
                    epoch=epoch,
                ):
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, *result)
            train_data.reset()

    def _follow_other_ranks(self) -> bool:
        """Take part, with no gradients, in a step of ranks that have batches left, if any do."""
        return False

    def _end_epoch(self, epoch: int, callbacks: Any) -> None:
        params = self.get_params()
        self.set_params(*params)  # gives all contexts the mean of their auxiliary states
        for callback in _as_list(callbacks):
            callback(epoch, self.symbol, *params)

    # ---- Parameters ----

    def set_params(
        self,
        arg_params: Any,
        aux_params: Any,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy in values by name. With `allow_missing`, the other parameters stay as they are."""
        self.init_params(
            initializer=None,
            arg_params=arg_params or {},
            aux_params=aux_params or {},
            allow_missing=allow_missing,
            force_init=force_init,
            allow_extra=allow_extra,
        )

    def save_params(self, fname: Path) -> None:
        _write_params(fname, *self.get_params())

    def load_params(self, fname: Path) -> None:
        self.set_params(*_read_params(fname))

    def get_states(self, merge_multi_context: bool = True) -> Any:
        """The arrays that are neither data nor parameters, such as a recurrent net's state."""
        return []

    def set_states(self, states: Any = None, value: Any = None) -> None:
        if states or value is not None:
            raise MXAssertionError(f"a {type(self).__name__} has no states")

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """A hook that the loops call before each batch."""

    # ---- For subclasses to define ----

    def _undefined(self, name: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not define {name}")

    @property
    def data_names(self) -> Any:
        self._undefined("data_names")

    @property
    def output_names(self) -> Any:
        self._undefined("output_names")

    @property
    def data_shapes(self) -> Any:
        """The current shapes, as a list of DataDesc."""
        self._undefined("data_shapes")

    @property
    def label_shapes(self) -> Any:
        """As `data_shapes`, or None."""
        self._undefined("label_shapes")

    @property
    def output_shapes(self) -> Any:
        """A list of (name, shape)."""
        self._undefined("output_shapes")

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        """Allocate for lists of (name, shape) or DataDesc, on the parameters of `shared_module`."""
        self._undefined("bind")

    def get_params(self) -> tuple[Params, Params]:
        """Copies of the arguments and the auxiliary states, by name."""
        self._undefined("get_params")

    def init_params(
        self,
        initializer: Any = DEFAULT_INITIALIZER,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Take values from the dicts if given; with `allow_missing`, initialize what they lack."""
        self._undefined("init_params")

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = DEFAULT_OPTIMIZER_PARAMS,
        force_init: bool = False,
    ) -> None:
        """Set the optimizer. One given by name divides gradients by the batch size by default."""
        self._undefined("init_optimizer")

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs; by default in training mode if the module was bound for it."""
        self._undefined("forward")

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients. Loss layers need no `out_grads`."""
        self._undefined("backward")

    def update(self) -> None:
        """Apply the optimizer to the gradients."""
        self._undefined("update")

    def get_outputs(self, merge_multi_context: bool = True) -> Any:
        """The outputs, which the next `forward` may overwrite; unmerged, a list for each."""
        self._undefined("get_outputs")

    def get_input_grads(self, merge_multi_context: bool = True) -> Any:
        """The gradients of the data, if the module was bound with `inputs_need_grad`."""
        self._undefined("get_input_grads")

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Give a metric these labels and the outputs."""
        self._undefined("update_metric")

    def install_monitor(self, mon: Any) -> None:
        self._undefined("install_monitor")
