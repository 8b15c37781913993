"""The loop nests and the gradients of random formulas, run in NumPy, so with no compiler.

GRADSMITH_NESTS=COUNT:SEED chooses others.
"""

import os
import re

import numpy as np
import pytest
from formula_drawing import Formula, Operand, draw_formula, registry_text
from formula_values import STEP, draw_call, evaluate
from nest_interpreter import Interpreter
from numpy.testing import assert_allclose

from codegen.back.fused import nest_targets
from codegen.ir.terms import Kind
from codegen.middle.fusion import plan_variants
from codegen.middle.nest_schedule import schedule_nest

COUNT, SEED = map(int, os.environ.get("GRADSMITH_NESTS", "60:0").split(":"))


def parts_of(call, operand, array):
    """An array for each component."""
    array = call.split(operand, array)
    return array.reshape(-1, *array.shape[len(operand.components) :])


def check(registry, formula, chance):
    batch = formula.results[0].has_batch + (not formula.has_shapes)
    sizes = chance.permutation([2, 2, 3, 3, 4, 5])[: len(formula.axes) + batch]
    call = draw_call(formula, chance, sizes, broadcasts=False)
    (variant,) = (
        each
        for each in plan_variants(registry.ops[formula.name], registry)
        for tests in [Interpreter(each.lowering, call, {})]
        if all(tests.number(test) == taken for test, taken in each.lowering.decisions.items())
    )
    lowering = variant.lowering
    forward, backward = nest_targets(variant, variant.gradients)
    forward_nest, backward_nest = (schedule_nest(lowering, each) for each in (forward, backward))

    floats = [each for each in formula.inputs if each.kind == "float"]
    moves = {each.name: chance.normal(size=call.arrays[each.name].shape) for each in floats}
    shape = Interpreter(lowering, call, {}).shape
    draws = [chance.random(shape(each.axes)) for each in variant.draws]
    values, slopes = evaluate(call, draws, moves)
    # Some results get no gradient. The first always has one.
    seeded = [
        index == 0 or (each.kind == "float" and chance.random() < 0.7)
        for index, each in enumerate(formula.results)
    ]
    seeds = [chance.normal(size=each.shape) * on for each, on in zip(values, seeded, strict=True)]

    def after(step):
        """The forward kernel's results once the inputs have moved, and all for the backward one."""
        leaves = {(Kind.RANDOM, index): [each] for index, each in enumerate(draws)}
        for each in formula.inputs:
            array = call.arrays[each.name]
            array = array + step * moves[each.name] if each in floats else array
            array = array.astype("int64") if each.dtype == "integers" else array
            leaves[Kind.PARAM, each.name] = parts_of(call, each, np.asarray(array))
        interpreter = Interpreter(lowering, call, leaves)
        for result, array in zip(
            variant.results, interpreter.run(forward_nest, len(forward)), strict=True
        ):
            leaves.setdefault((Kind.OUT, result.output), []).append(array)
        for index, each in enumerate(formula.results):
            leaves[Kind.GRAD, index] = parts_of(call, each, seeds[index])
            leaves[Kind.HAS_GRAD, index] = seeded[index]
        return interpreter

    def fused(step):
        return after(step).run(backward_nest, len(backward))

    results = after(0).leaves
    for index, each in enumerate(formula.results):
        expected = parts_of(call, each, values[index])
        assert_allclose(results[Kind.OUT, index], expected, 1e-10, 1e-10, strict=False)
        assert np.shape(results[Kind.OUT, index]) == expected.shape

    gradients = fused(0)
    moved = {each.name: parts_of(call, each, np.asarray(moves[each.name])) for each in floats}
    slope = sum(
        np.sum(array * moved[each.input][each.leaf.index])
        for each, array in zip(variant.gradients, gradients, strict=True)
    )
    assert_allclose(slope, sum(map(np.vdot, seeds, slopes)), 1e-9, 1e-9)

    # Under create_graph the gradients are other terms, through which `detach` passes no change.
    stepwise = after(1j * STEP)
    nearby = [(step, fused(step)) for step in (1e-7, -1e-7)]
    for at, (each, array) in enumerate(zip(variant.gradients, gradients, strict=True)):
        value = stepwise.value(each.unfused)
        value = value.sum(stepwise.at(each.unfused.axes - each.leaf.axes), keepdims=True)
        assert_allclose(np.broadcast_to(value.real, array.shape), array, 1e-9, 1e-9)
        # A kink can lie on only one side.
        errors = [np.abs((near[at] - array) / step - value.imag / STEP) for step, near in nearby]
        assert np.minimum(*errors).max() < 1e-4 * (1 + np.abs(value.imag / STEP).max())


@pytest.mark.parametrize("index", range(COUNT))
def test_a_random_formula(compile_text, index):
    formula = draw_formula(SEED, index)
    print(formula)
    registry = compile_text(registry_text([formula])).registry
    # A branch that is not taken may divide by zero.
    with np.errstate(all="ignore"):
        check(registry, formula, np.random.default_rng([SEED, index]))


@pytest.mark.parametrize(
    ("line", "out"),
    [
        # A callee with a rule gets a value that has been reduced, so its reductions change nothing.
        ('_smear(row_mean(x, "t"), row_max(x, "t"), "t") * y', "it"),
        ('softmax(row_max(x, "t"), "t") * y', "i"),
        # Two shifts are pushed down to a mask.
        ('row_shift(row_shift(where(keep, x, y), 1, "i"), 2, "i", edge="wrap")', "it"),
        ('row_shift(row_shift(where(keep, x, y), 1, "t"), 2, "i", edge="wrap")', "it"),
    ],
)
def test_a_rare_formula(compile_text, line, out):
    def operand(name, axes, kind="float"):
        return Operand(name, kind, name != "y", tuple((axis,) for axis in axes))

    inputs, results = (operand("x", "it"), operand("y", "i")), (operand("out", out),)
    inputs += (operand("keep", "it", "mask"),) * ("keep" in line)
    formula = Formula("f", "rowwise", True, inputs, results, {}, (line,), {}, {}, (), False)
    check(compile_text(registry_text([formula])).registry, formula, np.random.default_rng(0))


# Each of these matches the text of an entry that uses one construct.
CONSTRUCTS = [
    *(rf"\b{name}\(" for name in ("row_sum", "row_mean", "row_max", "row_min", "row_at")),
    *(rf"\b{name}\(" for name in ("row_index", "row_length", "row_scan", "rand_like", "int")),
    *(rf"\b{name}\(" for name in ("softmax", "log_softmax", "_smear", "_swirl", "add_n")),
    *(rf"shapes: .*{axis}[ ),}}]" for axis in (r"\bi", r"\bj", r"\bk", r"\bt")),
    *(rf"dtypes: .*out\d?: {dtype}" for dtype in ("float32", "x", "int64", "bool")),
    *(r"shapes: \{x: \.\.\.,", r"shapes: \{x: \.\.\. .*y: [^.]", r"shapes: [^.\n]*\}"),
    *(r"shapes: .*\bi j\b.*\bj i\b", r"shapes: .*: \(\)"),  # Another order, and no axes.
    *(r"shapes: .*\([ijkt] [ijkt]\)", r"shapes: .*\(\d [ijkt]\)", r"int [ijkt]\b"),  # Split axes.
    *(r"\bx\[\d\]\[\d\]", r"\[\[", r"shapes: .*out0: ([^,]*), out1: (?!\1[,}])"),
    *(r"label\d+: integers", r"at\d+: integers", r"keep\d+: bool", r"where\(keep", "//", "%"),
    *(r"row_shift\(\w+, -?n", r"row_shift\(row_shift\(", r"row_shift\(\(", r"row_shift\(label"),
    *('edge="zero"', 'edge="wrap"', "reverse=True", r'row_scan\([^=]*"\)$', r'"[ijkt] [ijkt]"'),
    *(r'row_shift\(row_shift\(\w+, [^,]*, "i"\), [^,]*, "j"', r"row_sum\(q \* q"),
    *("backward:", "inplace:", "helper:", "for step in", r"\+=", "if flag:", "assert", "return"),
    *(r"\.tanh\(\)", r"for part in \[", "elementwise:", r"int axis\b", r"int\[\] axis"),
]
WITHOUT_SHAPES = [
    "row_at",
    "row_index",
    "row_shift",
    "row_scan",
    "rand_like",
    "integers",
    "inplace",
]


def test_the_drawing_covers_the_language():
    formulas = [draw_formula(0, index) for index in range(1000)]
    texts = list(map(str, formulas))
    assert [c for c in CONSTRUCTS if not any(re.search(c, text, re.M) for text in texts)] == []
    assert {len(each.axes) for each in formulas if each.has_shapes} == set(range(5))
    for has_axis in (False, True):
        unnamed = [t for t in texts if "shapes:" not in t and ("axis: axis" in t) == has_axis]
        assert [word for word in WITHOUT_SHAPES if not any(word in t for t in unnamed)] == []
