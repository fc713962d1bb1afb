"""Optimizers, which Gluon's Trainer, Module and KVStore all run through an Updater."""

from . import contrib
from .optimizer import *
