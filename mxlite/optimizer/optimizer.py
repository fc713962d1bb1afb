"""The module in which MXNet has all these names; programs and saved states refer to it."""

# ruff: noqa: F401, F403
from .base import Optimizer, create, register
from .composed import *
from .fused import *
from .updater import Updater, get_updater
