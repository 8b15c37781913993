"""The entries of plausible.yaml give valid Python, right references and distinct C++ names."""

import ast
import re

import numpy as np
import pytest

from codegen import reference


@pytest.fixture(scope="module")
def files(generate, root):
    return generate((root / "tests/codegen/plausible.yaml").read_bytes())


@pytest.fixture(scope="module")
def references(files):
    module = ast.parse(files["test_ops.py"])
    module.body = [node for node in module.body if getattr(node, "name", "").startswith("_")]
    names = reference.namespace()
    exec(compile(module, "test_ops.py", "exec"), names)
    return names


def test_the_stub_has_the_arguments_and_defaults_as_written(files):
    body = ast.parse(files["_op_stubs.pyi"]).body
    args = next(node for node in body if getattr(node, "name", "") == "same").args
    assert [arg.arg for arg in args.args] == ["x", "unused", "label", "axes", "dtype"]
    assert [ast.literal_eval(each) for each in args.defaults] == [0, 'a"b??/', [0, 1], None]


X = np.array([-2, 0, 4])


@pytest.mark.parametrize(
    ("op", "args", "expected"),
    [
        ("constant", [X], np.array([1, 1, 1])),
        ("first", [np.zeros(1), X], np.zeros(3)),
        ("step_sign", [X], np.array([-1, 0, 1])),
        ("truthy", [X], np.array([True, False, True])),
        ("inverse_square", [X[::2]], np.array([1 / 4, 1 / 16])),
        ("radius", [np.array([3.0]), np.array([4.0])], np.array([5.0])),
        ("masked", [X, X > 0, 7], np.array([7, 7, 4])),
        ("masked", [X, None, 7], X),
        ("by_mode", [np.zeros(1), "e", None, (0,), "float32"], np.ones(1)),
    ],
)
def test_an_op_without_a_reference_gets_one_from_its_formula(references, op, args, expected):
    np.testing.assert_array_equal(references[f"_user_{op}"](*args), expected, strict=True)


def test_arguments_give_way_to_keywords_macros_and_generated_names(files):
    parameters = re.search(r"Tensor awkward\(([^)]*)\)", files["ops.h"])[1]
    names = re.findall(r"(\w+)(?: = [^,]*)?(?:,|$)", parameters)
    taken = {"new", "errno", "st_mtime", "NAN", "I", "t1", "new_write"}
    taken |= {"input_value", "output_value", "in_place_info"}
    assert len(set(names)) == 16
    assert not taken & set(names)
    assert '{.name = "new", ' in files["ops_0.cpp"]


def test_the_members_of_each_node_have_distinct_names(files):
    nodes = re.findall(r"^class Grad .*?^};", files["ops_0.cpp"], re.MULTILINE | re.DOTALL)
    members = [re.findall(r"^  \S+ (\w+_);$", node, re.MULTILINE) for node in nodes]
    assert any("x_meta_" in names for names in members)
    assert all(len(set(names)) == len(names) for names in members)


def test_a_failed_assertion_quotes_only_variables_that_exist(files):
    assert '{"w", w}' in files["ops_0.cpp"]
    assert '{"limit", ' not in files["ops_0.cpp"]
