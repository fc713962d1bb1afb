"""The C API refuses null pointers and wrong counts. c_api_test.c uses it from C."""

import ctypes
import os
import re
from ctypes import c_int, c_int64, c_void_p
from pathlib import Path

import pytest

from mxlite import _library, autograd, nd, sym
from mxlite._callbacks import c_callback
from mxlite._records import find_record

HEADER = Path(__file__).parents[1] / "include" / "mxlite" / "c_api.h"
DECLARED = {
    name: (result, dict(reversed(p.rsplit(None, 1)) for p in listed.split(",") if " " in p))
    for result, name, listed in re.findall(
        r"^(mxl_status|int|void|const char\*) mxl_(\w+)\(([^()]*)\);", HEADER.read_text(), re.M
    )
}
lib = ctypes.PyDLL(_library.lib._name)  # without the prototypes of the front end
ZEROS = os.open("/dev/zero", os.O_RDWR)  # which pass for an array without a value


def call(name, arguments):
    def c_value(kind, value):
        if "*" not in kind:
            return c_int64(value) if "64" in kind else c_int(value)
        if isinstance(value, list):
            return (c_void_p * len(value))(*[getattr(x, "handle", None) for x in value])
        return c_void_p(value.handle) if hasattr(value, "handle") else value

    kinds = DECLARED[name][1]
    return getattr(lib, f"mxl_{name}")(*[c_value(kinds[k], arguments[k]) for k in kinds])


def good_arguments(name):
    """Those of a call that succeeds, by the names that the header gives them."""
    x, y = nd.ones((2,)), nd.ones((2,))
    x.attach_grad()
    with autograd.record():
        head = x * 2
    graph, shape = sym.relu(sym.var("x")), (c_int64 * 1)(2)
    unknown = _library.Type(-1, -1)
    common = {
        **dict.fromkeys(("flags", "reverse", "dtype", "device_id", "which", "value"), 0),
        **dict.fromkeys(("rank", "count", "device_type", "request", "num_attrs"), 1),
        **dict.fromkeys(("num_inputs", "num_outputs", "num_heads", "num_variables", "num_kept"), 1),
        **dict.fromkeys(("shape", "codes"), shape),
        **{"array": x, "grad": y, "bytes": 8, "index": (c_int64 * 4)(), "name": b"relu"},
        **{"record": find_record("relu"), "op": nd.CachedOp("relu", 1), "symbol": graph},
        **{"inputs": [y], "arrays": [x], "heads": [head], "variables": [x], "kept": [y]},
        **{"attrs": _library.c_attrs({"__a__": 1}), "symbols": [graph], "mark": graph},
        **dict.fromkeys(("data", "head_grads", "keys")),
    }
    special = {
        "runtime_isa": {"name": (c_void_p * 1)()},
        "array_set_shape": {"array": y},
        "array_set": {"value": y[:1]},
        "arrays_encoded_bytes": {"bytes": (c_int64 * 1)()},
        "arrays_write": {"descriptor": ZEROS},
        "arrays_read": {"descriptor": ZEROS},
        "op_invoke_into": {"outputs": [y]},
        "symbol_compose": {"inputs": [graph]},
        "symbol_substitute": {"inputs": [graph]},
        "symbol_output": {"index": 0},
        "symbol_node_output": {"index": 0},
        "symbol_infer": {"inputs": ctypes.pointer(unknown)},
        "table_parse": {"text": b"1", "bytes": 1, "first_line": 1, "separator": 44, "columns": 1}
        | {"count": (c_int64 * 1)()},
        "autograd_record": {"outputs": [y]},
        "op_from_callbacks": {"names": (ctypes.c_char_p * 2)(b"x", b"y"), "num_states": 0},
    }
    known = common | special.get(name, {})

    def other(kind):
        return c_callback(print) if "mxl_callback" in kind else ctypes.create_string_buffer(256)

    return {key: known[key] if key in known else other(c) for key, c in DECLARED[name][1].items()}


TAKES_POINTERS = [
    name
    for name, (result, kinds) in DECLARED.items()
    if result == "mxl_status" and any("*" in kind for kind in kinds.values())
]
# These need arguments that are hard to make here, or would change the state of the process.
ONLY_WITH_NULLS = ("record_define", "symbol_control_flow", "dlpack_import", "profiler_take")
WITH_GOOD_CALLS = [name for name in TAKES_POINTERS if name not in ONLY_WITH_NULLS]


@pytest.mark.parametrize("name", TAKES_POINTERS)
def test_nulls_for_all_pointers_are_refused(name):
    nulls = {key: None if "*" in kind else 1 for key, kind in DECLARED[name][1].items()}
    assert call(name, nulls) != 0


@pytest.mark.parametrize("name", WITH_GOOD_CALLS)
def test_each_null_and_each_negative_number_is_refused(name):
    assert call(name, good_arguments(name)) == 0, _library.lib.mxl_last_error()
    takes_any = {"reverse", "value", "first_line", "separator"}
    for key, kind in DECLARED[name][1].items():
        arguments = good_arguments(name)
        if "*" not in kind:
            wrongs = [] if key in takes_any else [-1]
        elif isinstance(arguments[key], list) and name != "symbol_substitute":
            wrongs = [None, [None]]
        else:
            wrongs = [] if arguments[key] is None else [None]
        for wrong in wrongs:
            assert call(name, good_arguments(name) | {key: wrong}) != 0, (key, wrong)


@pytest.mark.parametrize("name", ["op_invoke", "op_invoke_into", "symbol_infer"])
@pytest.mark.parametrize("count", [0, 2])
def test_counts_must_be_those_of_the_operator(name, count):
    for key in "inputs", "outputs":
        arguments = good_arguments(name) | {f"num_{key}": count}
        if isinstance(arguments[key], list):
            arguments[key] *= 2
        elif name == "symbol_infer":
            arguments[key] = (_library.Type * 2)()
        assert call(name, arguments) != 0


def test_functions_without_a_status_take_null():
    for name in "text_free", "array_free", "op_free", "symbol_free", "dlpack_free_capsule":
        getattr(lib, f"mxl_{name}")(None)
    for name in "op_num_outputs", "symbol_num_outputs", "symbol_name", "autograd_is_tracked":
        assert getattr(lib, f"mxl_{name}")(None) == 0


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("array_create", {"rank": 13, "shape": (c_int64 * 13)()}),
        ("array_create", {"dtype": 8}),
        ("array_read", {"bytes": 4}),
        ("array_get", {"index": (c_int64 * 4)(4)}),
        ("op_create", {"attrs": (c_int64 * 3)()}),
        ("autograd_mark", {"request": 3}),
        ("symbol_list", {"which": 4}),
        ("symbol_group", {"count": 0}),
    ],
)
def test_values_out_of_range_are_refused(name, wrong):
    assert call(name, good_arguments(name) | wrong) != 0


def test_an_array_without_axes_gets_one():
    handle = _library.new_handle(_library.lib.mxl_array_create, None, None, 0, 0, 1, 0)
    assert nd.ndarray._wrap(handle).shape == (1,)
