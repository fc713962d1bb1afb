"""MXNet's oldest training interface, on top of Module."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np

from . import io, model
from . import ndarray as nd
from .base import MXValueError
from .callback import LogValidationMetricsCallback
from .context import cpu
from .module import Module
from .module.base_module import DEFAULT_INITIALIZER

_LOG_VALIDATION = LogValidationMetricsCallback()


class FeedForward:
    """A graph with its parameters, for iterators or arrays. Other keywords go to the optimizer.

    New programs should use Module or Gluon.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = DEFAULT_INITIALIZER,
        numpy_batch_size: int = 128,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        self.symbol, self.ctx = symbol, ctx if isinstance(ctx, list) else [ctx or cpu()]
        self.begin_epoch, self.num_epoch, self.epoch_size = begin_epoch, num_epoch, epoch_size
        self.optimizer, self.initializer, self.kwargs = optimizer, initializer, kwargs
        self.numpy_batch_size, self.allow_extra_params = numpy_batch_size, allow_extra_params
        self.arg_params, self.aux_params = arg_params, aux_params

    def _iterator(self, X: Any, y: Any = None, is_train: bool = False) -> Any:
        if not isinstance(X, (np.ndarray, nd.NDArray)):
            return X
        if y is None and is_train:
            raise MXValueError("training on an array needs the labels y")
        y = np.zeros(len(X)) if y is None else y.reshape(-1) if y.shape[1:] == (1,) else y
        size, last = min(len(X), self.numpy_batch_size), "roll_over" if is_train else "pad"
        return io.NDArrayIter(X, y, size, shuffle=is_train, last_batch_handle=last)

    def _module(self, data: Any, for_training: bool, **options: Any) -> Module:
        """One that is bound for an iterator, and has the parameters."""
        labels = [name for name in self.symbol.list_arguments() if name.endswith("label")]
        given = data.provide_label or [] if for_training else []
        module = Module(
            self.symbol,
            [desc[0] for desc in data.provide_data],
            [desc[0] for desc in given] or labels,
            context=self.ctx if for_training else self.ctx[0],
            **options,
        )
        module.bind(data.provide_data, given, for_training)
        if for_training:
            module.init_params(self.initializer, self.arg_params, self.aux_params, True)
        else:
            module.set_params(
                self.arg_params, self.aux_params, True, allow_extra=self.allow_extra_params
            )
        return module

    def _predictor(self, data: Any) -> Module:
        if self.arg_params is None:
            raise MXValueError("the model has no parameters yet; call fit or load")
        module = self._module(data, for_training=False)
        if missing := set(module._param_names) - self.arg_params.keys():
            raise MXValueError(f"arg_params lacks {', '.join(sorted(missing))}")
        return module

    def predict(
        self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True
    ) -> Any:
        """The outputs as NumPy arrays; with `return_data`, also the data and the labels."""
        data, rows = self._iterator(X), []
        for outputs, _, batch in self._predictor(data).iter_predict(data, num_batch, reset):
            inputs = [batch.data, batch.label or []] if return_data else []
            kept = [[x.asnumpy()[: len(x) - (batch.pad or 0)] for x in part] for part in inputs]
            rows.append([[y.asnumpy() for y in outputs], *kept])
        parts = [
            list(map(np.concatenate, zip(*part, strict=True))) for part in zip(*rows, strict=True)
        ]
        results = tuple(arrays[0] if len(arrays) == 1 else arrays for arrays in parts)
        return results[0] if len(results) == 1 else results

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """The value of the metric on an iterator, or a list of them if there are several."""
        results = self._predictor(X).score(
            X, eval_metric, num_batch, batch_end_callback, None, reset
        )
        return results[0][1] if len(results) == 1 else [value for _, value in results]

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        monitor: Any = None,
        eval_end_callback: Any = _LOG_VALIDATION,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train until `num_epoch`. `eval_data` is an iterator or a pair (data, labels)."""
        data = self._iterator(X, y, is_train=True)
        if isinstance(eval_data, (tuple, list)):
            inputs, labels = (np.array(x) if isinstance(x, list) else x for x in eval_data)
            eval_data = self._iterator(inputs, labels)
        module = self._module(data, True, logger=logger or logging, work_load_list=work_load_list)
        module.fit(
            data if self.epoch_size is None else io.ResizeIter(data, self.epoch_size, False),
            eval_data,
            eval_metric,
            epoch_end_callback,
            batch_end_callback,
            kvstore,
            self.optimizer,
            self.kwargs,
            None if eval_end_callback is _LOG_VALIDATION else eval_end_callback,  # Module logs it
            eval_batch_end_callback,
            begin_epoch=self.begin_epoch,
            num_epoch=self.num_epoch,
            monitor=monitor,
        )
        self.arg_params, self.aux_params = module.get_params()

    def save(self, prefix: Any, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Save a checkpoint, by default for `num_epoch`."""
        epoch = self.num_epoch if epoch is None else epoch
        if epoch is None or self.arg_params is None:
            raise MXValueError("saving needs an epoch, and parameters from fit or load")
        params = self.arg_params, self.aux_params or {}
        model.save_checkpoint(prefix, epoch, self.symbol, *params, remove_amp_cast)

    @staticmethod
    def load(prefix: Any, epoch: int, ctx: Any = None, **kwargs: Any) -> FeedForward:
        symbol, args, states = model.load_checkpoint(prefix, epoch)
        return FeedForward(
            symbol, ctx, arg_params=args, aux_params=states, begin_epoch=epoch, **kwargs
        )

    @staticmethod
    def create(
        symbol: Any,
        X: Any,
        y: Any = None,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = DEFAULT_INITIALIZER,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        eval_end_callback: Any = _LOG_VALIDATION,
        eval_batch_end_callback: Any = None,
        **kwargs: Any,
    ) -> FeedForward:
        """Construct a model and fit it."""
        result = FeedForward(symbol, ctx, num_epoch, epoch_size, optimizer, initializer, **kwargs)
        result.fit(
            *(X, y, eval_data, eval_metric, epoch_end_callback, batch_end_callback, kvstore),
            *(logger, work_load_list, None, eval_end_callback, eval_batch_end_callback),
        )
        return result
