"""`mxlite predict`."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Mapping, Sequence
from itertools import islice, product
from typing import Any

import numpy as np

from .. import ndarray as nd
from .._files import atomic_write
from ..base import MXNetError, MXValueError, _as_list
from ..ndarray import NDArray
from . import checkpoint, inputs
from .report import print_table, printable

_MOST_ATTEMPTS = 256  # at finding forms of the inputs that fit together


def _positive(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _named_file(text: str) -> tuple[str | None, str]:
    name, _, path = text.partition("=")
    return (name, path) if path and not os.path.exists(text) else (None, text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    checkpoint.add_arguments(parser)
    parser.add_argument(
        "inputs",
        type=_named_file,
        nargs="+",
        metavar="INPUT",
        help="a .npy file or an image for each of the model's inputs, in order or as NAME=FILE",
    )
    inputs.add_arguments(parser)
    results = parser.add_argument_group("results")
    results.add_argument(
        "--top", type=_positive, metavar="K", help="show the K largest values of each sample"
    )
    results.add_argument(
        "--labels", metavar="FILE", help="the names of the classes, one a line; implies --top 5"
    )
    results.add_argument(
        "--output", metavar="FILE", help="save the only output as .npy, or all by name as .npz"
    )


def _converted(name: str, values: np.ndarray, dtype: Any) -> NDArray:
    with np.errstate(invalid="ignore"):
        converted = values.astype(dtype)
    if converted.dtype.kind != "f" and not np.array_equal(converted, values):
        raise MXValueError(f"{name} takes {converted.dtype}, which cannot hold the given values")
    return nd.array(converted, dtype=dtype)


def _bind(model: checkpoint.Model, forms: Mapping[str, Sequence[np.ndarray]]) -> list[NDArray]:
    """The graph's inputs, with the first forms that fit, and zeros for its labels."""
    symbol, errors = model.require_support(), []
    names = symbol.list_inputs()
    saved = {name: model.arrays[name] for name in names if name in model.arrays}
    for choice in islice(product(*forms.values()), _MOST_ATTEMPTS):
        given = dict(zip(forms, choice, strict=True))
        shapes = {name: x.shape for name, x in (saved | given).items()}
        try:
            types = symbol._complete_inputs(shapes, {name: x.dtype for name, x in saved.items()})
        except MXNetError as error:
            described = ", ".join(f"{name} of shape {x.shape}" for name, x in given.items())
            errors.append(f"{described} does not fit the model: {error}")
            continue
        arrays = saved | {name: _converted(name, x, types[name].dtype) for name, x in given.items()}
        return [
            arrays[x] if x in arrays else nd.zeros(types[x].shape, dtype=types[x].dtype)
            for x in names
        ]
    raise MXValueError(errors[0])


def _read_labels(path: str) -> list[str]:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return [line.strip() for line in file if line.strip()]


def _print_best(scores: np.ndarray, count: int, labels: Sequence[str] | None) -> None:
    rows = [("Sample", "Class", "Value", "Label" if labels else "")]
    for sample, row in enumerate(scores.astype(np.float64)):
        for i in np.argsort(-row, kind="stable")[:count]:
            rows.append((str(sample), str(i), f"{row[i]:.6g}", labels[i] if labels else ""))
    print_table(rows, right_aligned=[0, 1])


def _print(outputs: Sequence[tuple[str, np.ndarray]], options: argparse.Namespace) -> None:
    labels = _read_labels(options.labels) if options.labels else None
    widths = [y.size // max(len(y), 1) for _, y in outputs]
    if labels is not None and len(labels) not in widths:
        raise MXValueError(
            f"{options.labels} has {len(labels)} labels, but the outputs have "
            f"{' and '.join(map(str, widths))} values for each sample"
        )
    for (name, y), width in zip(outputs, widths, strict=True):
        print(f"{printable(name)}: shape {y.shape}, {y.dtype}")
        is_labelled = labels is not None and len(labels) == width
        if options.top or is_labelled:
            _print_best(y.reshape(len(y), width), options.top or 5, labels if is_labelled else None)
        elif not options.output:
            print(np.array2string(y, threshold=200, edgeitems=2, precision=6))


def _save(path: str, outputs: Sequence[tuple[str, np.ndarray]]) -> None:
    with atomic_write(path) as file:
        if path.endswith(".npy"):
            return np.save(file, outputs[0][1])
        names = [name for name, _ in outputs]
        unique = {x if names.count(x) == 1 else f"{x}_{i}": y for i, (x, y) in enumerate(outputs)}
        np.savez(file, **unique)  # type: ignore[arg-type]


def run(options: argparse.Namespace) -> None:
    graph_path, params_path = checkpoint.locate(options)
    if graph_path is None:
        raise MXValueError(f"there is no graph, called PREFIX-symbol.json, beside {params_path}")
    model = checkpoint.Model.load(graph_path, params_path)
    symbol = model.require_support()
    model.treat_as_inputs([name for name, _ in options.inputs])
    if absent := [x for x in model.names("parameter", "state") if x not in model.arrays]:
        if params_path is None:
            raise MXValueError(f"there is no parameter file beside {graph_path}; give --params")
        raise MXValueError(f"{params_path} lacks {', '.join(absent)}")
    paths = model.assign(options.inputs)
    if absent := [name for name in model.names("input") if name not in paths]:
        raise MXValueError(f"the model also needs the inputs {', '.join(absent)}")
    names = symbol.list_outputs()
    endings = (".npy", ".npz") if len(names) == 1 else (".npz",)
    if options.output and not options.output.endswith(endings):
        raise MXValueError(f"for this model --output must end in {' or '.join(endings)}")

    declared = {node.name: node.types[0].shape for node in model.nodes if node.name in paths}
    forms = inputs.read(paths, declared, options)
    results = nd.invoke(nd.CachedOp(symbol), _bind(model, forms))
    outputs = [(x, y.asnumpy()) for x, y in zip(names, _as_list(results), strict=True)]
    if options.output:  # first, as printing into `head` ends the command
        _save(options.output, outputs)
    _print(outputs, options)
