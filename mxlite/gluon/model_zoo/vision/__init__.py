"""Image classifiers. Each takes `classes`, and `pretrained`, `ctx` and `root` for its weights."""

from typing import Any

from ....base import MXValueError
from ..model_store import _model_sha1
from ._common import Classifier
from .alexnet import *
from .densenet import *
from .inception import *
from .mobilenet import *
from .resnet import *
from .squeezenet import *
from .vgg import *

_FUNCTION_NAMES = {
    name: name.replace(".", "_").replace("netv2", "net_v2").replace("nv3", "n_v3")
    for name in _model_sha1
}


def get_model(name: str, **kwargs: Any) -> Classifier:
    """A network by a name such as resnet50_v1, mobilenet1.0 or inceptionv3."""
    if name.lower() not in _FUNCTION_NAMES:
        raise MXValueError(f"there is no model {name!r}; there are {', '.join(_FUNCTION_NAMES)}")
    return globals()[_FUNCTION_NAMES[name.lower()]](**kwargs)
