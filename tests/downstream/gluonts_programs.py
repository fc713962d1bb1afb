"""Programs on GluonTS. Each returns a list of arrays."""

from functools import partial

import mxnet as mx
import numpy as np
from gluonts.dataset.common import ListDataset
from gluonts.model.predictor import Predictor
from gluonts.mx import DeepAREstimator, SimpleFeedForwardEstimator, Trainer
from gluonts.mx.trainer.callback import TrainingHistory
from seeding import Seeded, generator

HOURS, HORIZON, SAMPLES = 200, 6, 20_000


def daily_cycles():
    cycle = 10 + 3 * np.sin(np.arange(HOURS) * 2 * np.pi / 24)
    series = cycle + generator("series").standard_normal((2, HOURS)) / 2
    return ListDataset([{"start": "2020-01-01", "target": x} for x in series], freq="h")


def train(make_estimator):
    """The predictor, and the loss of each epoch."""
    np.random.seed(0)
    mx.random.seed(0)
    history = TrainingHistory()
    trainer = Trainer(
        epochs=3, num_batches_per_epoch=10, learning_rate=0.01, init=Seeded(), callbacks=[history]
    )
    with mx.name.NameManager():  # the weights follow from the names, so count those from 0
        estimator = make_estimator(prediction_length=HORIZON, batch_size=8, trainer=trainer)
        return estimator.train(daily_cycles()), history.loss_history


def medians(predictor):
    forecasts = predictor.predict(daily_cycles(), num_samples=SAMPLES)
    return np.stack([forecast.median for forecast in forecasts])


def losses(make_estimator, folder):
    return [train(make_estimator)[1]]


def forecasts(name, make_estimator, folder):
    """From its own training, and from the predictor that the first library saved."""
    predictor, saved = train(make_estimator)[0], folder / name
    if not saved.exists():
        saved.mkdir()
        predictor.serialize(saved)
    return [medians(predictor), medians(Predictor.deserialize(saved))]


ESTIMATORS = {
    "deepar": partial(
        DeepAREstimator, freq="h", num_cells=16, dropout_rate=0, num_parallel_samples=SAMPLES
    ),
    "feedforward": partial(SimpleFeedForwardEstimator, num_parallel_samples=SAMPLES),
}
PROGRAMS = {f"train_{name}": partial(losses, x) for name, x in ESTIMATORS.items()}
PROGRAMS |= {f"sample_{name}": partial(forecasts, name, x) for name, x in ESTIMATORS.items()}
