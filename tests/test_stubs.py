"""The stubs agree with the operators. tests/installed checks what mypy makes of them."""

import ast
import inspect

import pytest
from operator_stubs import is_operator, may_give_a_list, operator_stub
from operator_table import ROWS
from operator_table.row import function

import mxlite as mx


@pytest.mark.parametrize("api", [mx.nd, mx.sym])
def test_stubs_have_the_parameters_of_the_functions(api):
    operators = [function(api, name) for name in ROWS]
    for operator in filter(is_operator, operators):
        (definition,) = ast.parse(operator_stub("f", operator)).body
        declared = [x.arg for x in ast.walk(definition.args) if isinstance(x, ast.arg)]
        wanted = list(inspect.signature(operator).parameters)
        assert declared[: len(wanted)] == wanted
        assert len(set(declared)) == len(declared)


def test_operators_with_several_outputs_are_known():
    for row in ROWS.values():
        operator = function(mx.nd, row.name)
        if is_operator(operator) and not may_give_a_list(operator.record._description["name"]):
            for case in row.cases:
                inputs = [mx.nd.array(x, dtype=x.dtype) for x in case.draw(row.dtypes[0])]
                assert isinstance(operator(*inputs, **case.attrs), mx.nd.NDArray), row.name
