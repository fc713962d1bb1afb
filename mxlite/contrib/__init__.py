"""Older spellings that programs still use."""

from . import autograd
