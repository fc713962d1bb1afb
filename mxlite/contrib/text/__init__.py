"""Counting tokens, numbering them, and giving them vectors."""

from . import embedding, utils, vocab
