"""Compares an entry in another notation with its twin in our own."""

from dataclasses import fields

import pytest

# Where an entry stands and how it was spelt. Its formulas are compared once they are checked.
NO_MEANING = {"location", "yaml", "body_text", "infer", "backward", "claims", "doc_like"}


@pytest.fixture(scope="session")
def meaning(compile_text):
    def run(text):
        op = compile_text(text.encode()).registry.ops["f"]
        names = {each.name for each in fields(op.entry)} - NO_MEANING
        formulas = {"body": op.formula, **op.backward}
        return (
            {name: getattr(op.entry, name) for name in names},
            {name: text is None for name, text in op.entry.backward.items()},
            {name: (formula.steps, formula.result) for name, formula in formulas.items()},
        )

    return run


@pytest.fixture(scope="session")
def same(meaning):
    def run(typed, clean):
        assert meaning(typed) == meaning(clean)

    return run
