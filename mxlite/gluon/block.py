"""Blocks: the layers and networks of Gluon."""

from ._block import Block
from ._hybrid_block import HybridBlock
from ._naming import NameScope as _BlockScope
from ._nesting import flatten as _flatten
from ._nesting import regroup as _regroup
from ._symbol_block import SymbolBlock

__all__ = ["Block", "HybridBlock", "SymbolBlock", "_BlockScope", "_flatten", "_regroup"]
