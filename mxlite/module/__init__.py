"""Modules: a graph with its parameters and optimizer, and loops to train and evaluate it."""

from . import executor_group
from .base_module import BaseModule
from .bucketing_module import BucketingModule
from .module import Module
from .python_module import PythonLossModule, PythonModule
from .sequential_module import SequentialModule
