"""Counting tokens and numbering them."""

from . import utils, vocab
