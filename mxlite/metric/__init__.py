"""Measures of predictions against labels, accumulated over batches."""

import numpy

from .. import ndarray  # programs reach this, and numpy, through `mx.metric`
from .base import (
    CompositeEvalMetric,
    CustomMetric,
    EvalMetric,
    alias,
    check_label_shapes,
    create,
    register,
)
from .base import from_numpy as np
from .means import (
    MAE,
    MSE,
    RMSE,
    Accuracy,
    Caffe,
    CrossEntropy,
    Loss,
    NegativeLogLikelihood,
    Perplexity,
    TopKAccuracy,
    Torch,
)
from .pooled import F1, MCC, PCC, PearsonCorrelation
