"""What a node keeps for its gradients, as the generated forward function says it."""

import re

import pytest


def saves(code):
    return [line.strip() for line in code.split("\n") if "node->save_" in line]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x + y", []),
        ("2 * x - a * y", []),
        ("x > y", []),
        ("exp(x + y)", ["node->save_output(0, result);"]),
        ("tanh(a * x)", ["node->save_output(0, result);"]),
        ("relu(x)", ["node->save_output(0, result);"]),
        ("sin(x)", ["node->save_input(0, x);"]),
        # Its gradient has exp(x) and x * exp(x) in it. Only the input is kept.
        ("x * exp(x)", ["node->save_input(0, x);"]),
        (
            "x * y",
            [
                "if (node->needs_grad(0)) node->save_input(1, y);",
                "if (node->needs_grad(1)) node->save_input(0, x);",
            ],
        ),
    ],
)
def test_a_fused_node_saves_the_output_if_that_suffices_else_inputs(generate, formula, expected):
    args = [
        arg for arg in ("Tensor x", "Tensor y", "float a") if arg[-1] in re.findall(r"\w+", formula)
    ]
    text = f"- op: f\n  args: ({', '.join(args)})\n  elementwise: {formula}"
    assert saves(generate(text)["ops_0.cpp"]) == expected


def test_a_sum_passes_its_gradient_on_without_a_kernel(generate):
    files = generate("- op: f\n  args: (Tensor x, Tensor y)\n  elementwise: x + y")
    assert "grads.give(1, grads.output(0));" in files["ops_0.cpp"]
    assert "Backward" not in files["functors_0.h"]


def test_a_common_subexpression_is_computed_once(generate):
    files = generate("- op: f\n  args: (Tensor x)\n  elementwise: sin(x) * sin(x) + sin(x)")
    forward, backward = files["functors_0.h"].split("struct Backward")
    assert forward.count("math::sin(") == backward.count("math::cos(") == 1


@pytest.mark.parametrize(
    ("rule", "saved", "members"),
    [
        ("grad", [], []),
        ("reshape(grad, shape(x))", [], ["Meta x_meta_"]),
        ("grad / numel(out)", [], []),
        ("grad if w is None else -grad", [], ["bool w_given_"]),
        ("flip(grad, axis)", [], ["int64_t axis_"]),
        ("grad * x", ["node->save_input(0, x);"], []),
        ("grad * out", ["node->save_output(0, result);"], []),
    ],
)
def test_a_kernel_node_keeps_only_what_its_formula_reads(generate, rule, saved, members):
    code = generate(f"""
        - op: f
          args: (Tensor x, Tensor? w, int axis)
          infer: same_as(x)
          kernel: k
          backward:
            x: {rule}
            w: none
    """)["ops_0.cpp"]
    assert saves(code) == saved
    assert re.findall(r"^  (\w+ \w+_);$", code, re.MULTILINE) == members


def test_an_in_place_variant_protects_a_saved_input_before_it_writes(generate):
    code = generate("- {op: f, args: (Tensor x), elementwise: sin(x), inplace: x}")["ops_0.cpp"]
    body = code.partition("Tensor in_place(")[2]
    assert body.index("save_input") < body.index("x_write.protect") < body.index("run_in_place")
