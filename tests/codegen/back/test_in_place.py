"""How the in-place variant of a composite reaches its target, and what it is called."""

import pytest


@pytest.mark.parametrize(
    ("formula", "writes_through"),
    [
        ("x + sin(y)", True),
        ("x * numel(x)", True),
        ("x + sin(x)", False),
        ("y + x", False),
        ("sin(x) + y", False),
        ("x + y if ndim(x) > 1 else y", False),
        ("outer(x, y)", False),
    ],
)
def test_the_last_op_writes_in_place_if_no_other_reads_the_target(
    generate, formula, writes_through
):
    text = f"- op: f\n  args: (Tensor x, Tensor y)\n  composite: {formula}\n  inplace: x"
    code = generate(text)["ops_0.cpp"]
    assert ("_(x, " in code) == writes_through
    assert ("x_write.store(" in code) != writes_through


FILL = (
    "{op: g, args: (Tensor x), composite: -x, inplace: x, python: [top, inplace_only], aliases: ‸f}"
)


def test_an_alias_of_an_inplace_only_op_leaves_the_plain_name_free(generate):
    files = generate("- {op: f, args: (Tensor x), composite: -x}\n- " + FILL.replace("‸", ""))
    assert files["python_0.cpp"].count('.name = "f",') == 1
    assert files["python_0.cpp"].count('.name = "f_",') == 1


def test_an_alias_cannot_take_the_name_of_an_in_place_variant(expect):
    text = "- {op: f, args: (Tensor x), composite: -x, inplace: x}\n- " + FILL
    expect(text, "'f_' belongs to op 'f'", op="g")
