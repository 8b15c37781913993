"""The JSON Schema for editors."""

import json

import jsonschema
import pytest
import yaml

ENTRY = {"op": "f", "args": "(Tensor x)", "elementwise": "x"}


@pytest.fixture(scope="module")
def validator(generate):
    schema = json.loads(generate(json.dumps([ENTRY]))["ops.schema.json"])
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize(
    "name",
    [
        "ops.yaml",
        "tests/codegen/plausible.yaml",
        "tests/python/custom/ops.yaml",
        "tests/python/custom/statements.yaml",
    ],
)
def test_the_schema_accepts_a_sound_registry(validator, root, name):
    registry = yaml.safe_load((root / name).read_bytes())
    assert [error.message for error in validator.iter_errors(registry)] == []


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"inplce": "x"}, "additionalProperties"),
        ({"composite": "x"}, "oneOf"),
        ({"infer": "same_as(x)"}, "dependencies"),
        ({"amp": "half"}, "enum"),
        ({"python": ["top", "everywhere"]}, "anyOf"),
    ],
)
def test_the_schema_rejects_a_faulty_entry(validator, changes, rule):
    assert [error.validator for error in validator.iter_errors([ENTRY | changes])] == [rule]
