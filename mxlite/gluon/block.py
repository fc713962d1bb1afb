"""Blocks: the layers and networks of Gluon."""

from ._block import Block
from ._formats import flatten as _flatten
from ._formats import regroup as _regroup
from ._hybrid_block import HybridBlock
from ._naming import NameScope as _BlockScope
from ._parameter import DeferredInitializationError as DeferredInitializationError
from ._parameter import Parameter as Parameter
from ._parameter_dict import ParameterDict as ParameterDict
from ._symbol_block import SymbolBlock

__all__ = ["Block", "HybridBlock", "SymbolBlock", "_BlockScope", "_flatten", "_regroup"]
