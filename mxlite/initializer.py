"""The first values of parameters. All random ones come from `mx.random`."""

from __future__ import annotations

import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from . import ndarray as nd
from . import registry
from ._arguments import refuse
from .base import MXAssertionError, MXValueError
from .ndarray import NDArray


class InitDesc(str):
    """A parameter's name, with its variable's attributes and the initializer to fall back on."""

    attrs: Mapping[str, Any]
    global_init: Any

    def __new__(
        cls, name: str, attrs: Mapping[str, Any] | None = None, global_init: Any = None
    ) -> InitDesc:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


_METHOD_BY_SUFFIX = {
    "weight": "_init_weight",
    "bias": "_init_bias",
    "gamma": "_init_gamma",
    "beta": "_init_beta",
    **dict.fromkeys(("min", "moving_mean", "moving_inv_var", "moving_avg"), "_init_zero"),
    **dict.fromkeys(("max", "moving_var"), "_init_one"),
}
# These hold for plain strings only, which have no attributes to name an initializer.
_METHOD_BY_START = {
    "upsampling": "_init_bilinear",
    "stn_loc.*weight$": "_init_zero",
    "stn_loc.*bias$": "_init_loc_bias",
}


class Initializer:
    """Fills an array according to its name: `initializer(InitDesc("fc_weight"), array)`.

    A variable's own `__init__` attribute comes first. Otherwise a bias or beta is 0, a gamma is 1,
    and a weight goes to `_init_weight`, which a subclass defines. The subclass passes its own
    arguments to this constructor, for `dumps`.
    """

    _verbose = False

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[NDArray], str] | None = None
    ) -> Initializer:
        """Log `print_func` of each array that is filled; by default, its root mean square."""
        self._verbose = verbose
        self._print_func = print_func or (lambda x: str(np.sqrt(np.mean(x.asnumpy() ** 2))))
        return self

    def dumps(self) -> str:
        """The JSON from which `create` makes an equal initializer."""
        description = [type(self).__name__.lower(), self._kwargs]
        return json.dumps(description, default=lambda value: np.asarray(value).tolist())

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.dumps() == other.dumps()

    def __call__(self, desc: str, arr: NDArray) -> None:
        if not isinstance(desc, str):
            refuse("the name of a parameter", "a string or an InitDesc", desc)
        if isinstance(desc, InitDesc):
            desc.global_init = desc.global_init or self
            own = desc.attrs.get("__init__")
            methods = []
        else:
            own = None
            methods = [name for start, name in _METHOD_BY_START.items() if re.match(start, desc)]
        methods += [name for suffix, name in _METHOD_BY_SUFFIX.items() if desc.endswith(suffix)]
        if own:
            create(own)._init_weight(desc, arr)
        else:
            getattr(self, methods[0] if methods else "_init_default")(desc, arr)
        if self._verbose:
            logging.info("Initialized %s: %s", desc, self._print_func(arr))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_default(self, name: str, arr: NDArray) -> None:
        raise MXValueError(
            f"it is not known how to initialize {name}, as it does not end in weight, bias, gamma "
            f"or beta; give its variable an initializer of its own with init="
        )

    def _init_zero(self, name: str, arr: NDArray) -> None:
        arr[...] = 0

    def _init_one(self, name: str, arr: NDArray) -> None:
        arr[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_loc_bias(self, name: str, arr: NDArray) -> None:
        """The affine map of a spatial transformer that changes nothing."""
        arr[...] = np.eye(2, 3).ravel()

    def _init_bilinear(self, name: str, arr: NDArray) -> None:
        if arr.ndim != 4:
            raise MXValueError(f"a bilinear kernel has 4 axes, but {name} is {arr.shape}")
        radius = (arr.shape[3] + 1) // 2
        centre = radius - 0.5 - radius % 2 / 2
        rows, columns = (1 - abs(np.arange(n) - centre) / radius for n in arr.shape[2:])
        arr[...] = np.outer(rows, columns)


register = registry.get_register_func(Initializer, "initializer")
alias = registry.get_alias_func(Initializer, "initializer")
create = registry.get_create_func(Initializer, "initializer")


def _uniform(bound: float, shape: Any, dtype: Any = "float32") -> NDArray:
    return nd._internal._random_uniform(low=-bound, high=bound, shape=shape, dtype=dtype)


def _normal(sigma: float, shape: Any, dtype: Any = "float32") -> NDArray:
    return nd._internal._random_normal(loc=0, scale=sigma, shape=shape, dtype=dtype)


def _choice(name: str, value: str, *options: str) -> str:
    if value not in options:
        raise MXValueError(f"{name} must be one of {', '.join(options)}, not {value!r}")
    return value


class Load:
    """Takes values from a dict or a file of arrays, and leaves other names to `default_init`."""

    def __init__(self, param: Any, default_init: Any = None, verbose: bool = False) -> None:
        arrays = nd.load(param) if isinstance(param, (str, os.PathLike)) else param
        if not isinstance(arrays, Mapping):
            refuse("param", "a dict of arrays or a file of one", arrays)
        self.param = {re.sub("^(arg|aux):", "", name): x for name, x in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        value = self.param.get(name)
        if value is None and self.default_init is None:
            raise MXAssertionError(f"{name} is not among the arrays, and there is no default_init")
        if value is None:
            self.default_init(name, arr)
        elif value.shape == arr.shape:
            arr[...] = value
        else:
            raise MXAssertionError(f"{name} has the shape {arr.shape}, not {value.shape}")
        if self.verbose:
            logging.info("Initialized %s by %s", name, "default" if value is None else "loading")


class Mixed:
    """Uses the initializer of the first regular expression that matches the start of the name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise MXAssertionError("each pattern needs one initializer")
        self.map = list(zip(map(re.compile, patterns), initializers, strict=True))

    def __call__(self, name: str, arr: NDArray) -> None:
        chosen = next((init for pattern, init in self.map if pattern.match(name)), None)
        if chosen is None:
            raise MXValueError(f"no pattern matches {name}; end the patterns with '.*'")
        chosen(name, arr)


@register
@alias("zeros")
class Zero(Initializer):
    """Weights are 0."""

    _init_weight = Initializer._init_zero


@register
@alias("ones")
class One(Initializer):
    """Weights are 1."""

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """Weights are `value`: a number, or an array that broadcasts to them."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[...] = self.value


@register
class Uniform(Initializer):
    """Weights are uniform between -scale and scale."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[...] = _uniform(self.scale, arr.shape, arr.dtype)


@register
class Normal(Initializer):
    """Weights are normal, with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[...] = _normal(self.sigma, arr.shape, arr.dtype)


@register
class Orthogonal(Initializer):
    """Weights, with all axes but the first flattened, are a random orthogonal matrix * `scale`."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, _choice("rand_type", rand_type, "uniform", "normal")

    def _init_weight(self, name: str, arr: NDArray) -> None:
        draw = _uniform if self.rand_type == "uniform" else _normal
        noise = draw(1, (arr.shape[0], math.prod(arr.shape[1:])), "float64").asnumpy()
        is_wide = noise.shape[0] < noise.shape[1]
        q, r = np.linalg.qr(noise.T if is_wide else noise)
        q *= np.copysign(1, np.diag(r)) * self.scale  # LAPACK's signs are not evenly spread
        arr[...] = (q.T if is_wide else q).reshape(arr.shape)


@register
class Xavier(Initializer):
    """Scales weights by sqrt(magnitude / fan), the fan being "in", "out" or their "avg".

    That is the bound of a "uniform" distribution, or the deviation of a "gaussian" one.
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = _choice("rnd_type", rnd_type, "uniform", "gaussian")
        self.factor_type = _choice("factor_type", factor_type, "avg", "in", "out")
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        if arr.ndim < 2:
            raise MXValueError(f"Xavier needs at least 2 axes, but {name} is {arr.shape}")
        outputs, inputs, *window = arr.shape
        channels = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type]
        scale = math.sqrt(self.magnitude / (channels * math.prod(window) or 1))
        draw = _uniform if self.rnd_type == "uniform" else _normal
        arr[...] = draw(scale, arr.shape, arr.dtype)


@register
class MSRAPrelu(Xavier):
    """He initialization, for rectifiers with this `slope` below zero."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope * slope))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Bilinear(Initializer):
    """Weights make a Deconvolution interpolate linearly."""

    _init_weight = Initializer._init_bilinear


@register
class LSTMBias(Initializer):
    """An LSTM's bias: `forget_bias` for the forget gate, and 0 for the other three."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr.reshape((4, -1))[...] = np.array([[0], [self.forget_bias], [0], [0]])


@register
class FusedRNN(Initializer):
    """Fills the flat parameters of the RNN operator gate by gate, with `init` or the global one."""

    _GATES = {"rnn_relu": [""], "rnn_tanh": [""], "lstm": "ifco", "gru": "rzo"}

    def __init__(
        self,
        init: Any,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._init = None if init is None else create(init)
        super().__init__(
            init=self._init and self._init.dumps(),
            num_hidden=num_hidden,
            num_layers=num_layers,
            mode=_choice("mode", mode, *self._GATES),
            bidirectional=bidirectional,
            forget_bias=forget_bias,
        )

    def _pieces(self, num_inputs: int) -> list[tuple[str, tuple[int, ...]]]:
        """The names and shapes of the weights and then the biases, in their packed order."""
        hidden, gates = self._kwargs["num_hidden"], self._GATES[self._kwargs["mode"]]
        directions = "lr" if self._kwargs["bidirectional"] else "l"
        weights = []
        for layer in range(self._kwargs["num_layers"]):
            widths = {"i2h": hidden * len(directions) if layer else num_inputs, "h2h": hidden}
            weights += [
                (f"{direction}{layer}_{source}{gate and '_'}{gate}", (hidden, width))
                for direction in directions
                for source, width in widths.items()
                for gate in gates
            ]
        biases = [(f"{name}_bias", (hidden,)) for name, _ in weights]
        return [*((f"{name}_weight", shape) for name, shape in weights), *biases]

    def _init_weight(self, name: str, arr: NDArray) -> None:
        global_init = getattr(name, "global_init", None)
        init = self._init or global_init
        if init is None:
            raise MXValueError(f"FusedRNN has no initializer to fill {name} with")
        fixed, with_one = (sum(math.prod(shape) for _, shape in self._pieces(n)) for n in (0, 1))
        num_inputs, rest = divmod(arr.size - fixed, with_one - fixed)
        if rest or num_inputs < 1:
            raise MXValueError(f"{name} has {arr.size} elements, which does not fit {self.dumps()}")
        flat, start = arr.reshape((-1,)), 0
        for piece_name, shape in self._pieces(num_inputs):
            piece = flat[start : start + math.prod(shape)].reshape(shape)
            start += piece.size
            if piece_name.endswith("_f_bias"):
                piece[...] = self._kwargs["forget_bias"]
            else:
                init(InitDesc(piece_name, global_init=global_init), piece)
