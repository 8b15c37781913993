"""A hint names a typo or a synonym, and never a name that merely looks alike."""

import pytest

from codegen.diagnostics import unknown
from codegen.front.keys import KEYS
from codegen.ir.dtypes import ALL_DTYPES
from codegen.ir.language import BUILTINS


@pytest.mark.parametrize(
    "name",
    ["ln", "exp2", "erfcx", "sinc", "softmin", "relu2", "geglu", "as_dtype", "widen"],
)
def test_another_function_is_not_taken_for_a_typo(library, name):
    assert unknown("op", name, [*library.ops, *BUILTINS]) == f"unknown op '{name}'"


@pytest.mark.parametrize(
    ("what", "name", "valid", "hint"),
    [
        ("argument", "dim", ["x", "keepdim"], "expected one of: keepdim, x"),
        ("argument", "dim", ["axis", "keepdim"], "did you mean 'axis'?"),
        ("argument", "axis2", ["axis0", "axis1"], "expected one of: axis0, axis1"),
        ("name", "beta2", ["beta1", "x"], "expected one of: beta1, x"),
        ("name", "eps", ["epsilon", "ops"], "did you mean 'epsilon'?"),
        ("name", "ax", ["a", "x"], "write `a * x`"),
        ("op", "LeakyReLU", ["leaky_relu", "relu"], "did you mean 'leaky_relu'?"),
        ("op", "_wdien", ["_widen"], "did you mean '_widen'?"),
        ("op", "foo", ["_widen", "exp"], "expected one of: exp"),
        ("dtype", "uint16", ALL_DTYPES, "expected one of"),
        ("dtype", "float8", ALL_DTYPES, "expected one of"),
        ("key", "forward", KEYS, "expected one of"),
        ("key", "inputs", KEYS, "did you mean 'args'?"),
        ("AMP class", "fp16", ["low", "fp32"], "expected one of: fp32, low"),
    ],
)
def test_a_hint_is_a_typo_a_synonym_or_the_choices(what, name, valid, hint):
    assert hint in unknown(what, name, valid)
