"""Stores of arrays by key that sum what is pushed to them, in one process or across MPI ranks."""

from .base import KVStoreBase, create
from .kvstore import KVStore
