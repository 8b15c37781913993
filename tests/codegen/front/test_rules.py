"""Reading and checking `backward`: rules for several inputs, and rules of a composite."""

import pytest

from codegen.diagnostics import Report
from codegen.front.check import check_registry
from codegen.front.natives import Natives
from codegen.front.reader import read_items
from codegen.ir.terms import Kind
from codegen.middle.saving import values_to_save

FUSED = "- op: f\n  args: (Tensor x, Tensor w)\n  elementwise: x * w\n  backward:"
COMPOSITE = "- op: f\n  args: (Tensor x, Tensor w)\n  composite: |\n    y = x * w\n    exp(y)\n"


@pytest.mark.parametrize(
    "rule",
    [
        "\n    x, w: grad * w, grad * x",
        "\n    w,x: (grad * x, grad * w)",
        "\n    (x, w): grad * w, grad * x",
        " {x, w: 'grad * w, grad * x'}",
        " {'x, w': 'grad * w, grad * x'}",
        "\n    x, w: |\n      both = grad * w, grad * x\n      both",
    ],
)
def test_a_fused_rule_for_two_inputs_gives_the_kernels_of_two_rules(generate, rule):
    apart = generate(FUSED + " {x: grad * w, w: grad * x}")
    assert generate(FUSED + rule)["functors_0.h"] == apart["functors_0.h"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("\n    x, ‸v: grad * w, grad * x", "unknown tensor input 'v'"),
        ("\n    x, ‸x: grad * w, grad * x", "duplicate tensor input 'x'"),
        ("\n    w: grad\n    x, ‸w: grad * w, grad * x", "duplicate tensor input 'w'"),
        ("\n    x, w: ‸grad", "must be a tuple of 2 tensors, not Tensor"),
        ("\n    x, w: ‸grad, grad, grad", "must be a tuple of 2 tensors, not a tuple of 3"),
        ("\n    x, w: ‸grad * w, x", "the gradient of 'w' must use 'grad'"),
        ("\n    '‸,': grad", "starts with the names of its inputs"),
        (" {x, w: ‸polar(grad, x, w)}", "put the formula in quotes"),
        (" {x, w: grad * w, ‸grad * x}", "put the formula in quotes"),
        (" {x: grad * w, ‸w}", "'w' has no formula"),
    ],
)
def test_a_wrong_rule_for_several_inputs_is_refused(expect, rule, message):
    expect(FUSED + rule, message)


def test_several_inputs_may_have_no_gradient(compile_text):
    entry = compile_text(FUSED + "\n    x, w: none").registry.ops["f"].entry
    assert entry.backward == {"x": None, "w": None}


def test_each_input_with_components_gets_its_own_list(library, tmp_path):
    path, report = tmp_path / "f.yaml", Report()
    path.write_text(
        "- op: f\n  args: (Tensor x, Tensor w)\n  shapes: {x: ... 2, w: ..., out: ...}\n"
        "  elementwise: x[0] * w\n  backward:\n    x, w: '[grad * w, 0], grad * x[0]'\n"
    )
    registry = check_registry(path, read_items(path, report), "user", library, Natives(), report)
    report.raise_if_any()
    x, w = (registry.ops["f"].backward[name].result for name in "xw")
    assert (x.kind, len(x.args), x.args[1].value, w.name) == (Kind.LIST, 2, 0, "multiply")


def test_a_list_needs_a_rule_of_its_own(expect):
    text = "- op: f\n  args: (Tensor x, Tensor[] w)\n  composite: x\n  backward:\n    x, ‸w: grad"
    expect(text, "needs a rule of its own")


def test_an_input_saves_what_the_steps_and_its_own_result_read(compile_text):
    rule = "  backward:\n    x, w: |\n      g = grad * out\n      g * w, g * numel(x)"
    formulas = compile_text(COMPOSITE + rule).registry.ops["f"].backward
    saved = {name: {v.name for v in values_to_save(f).values} for name, f in formulas.items()}
    assert saved == {"x": {"out", "w"}, "w": {"out"}}


def test_a_composite_with_a_rule_needs_one_for_every_input(expect):
    text = COMPOSITE.replace("op: f", "op: ‸f") + "  backward: {x: grad * out * w}"
    expect(text, "needs a formula for 'w', or 'none' if it has no gradient; autograd does not")


def test_the_rule_of_a_composite_cannot_read_the_names_of_its_body(expect):
    text = COMPOSITE + "  backward: {x: grad * exp(‸y) * w, w: none}"
    expect(text, "'y' belongs to the body, and a composite saves no intermediate value")
