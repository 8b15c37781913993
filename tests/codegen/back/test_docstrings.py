"""The docstrings that the generator writes from `doc`, `params`, `returns` and `example`."""

import ast
import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from codegen.back import docstrings, examples, python
from codegen.back.api import op_code
from codegen.diagnostics import RegistryError


def stub_docs(stub):
    """The docstrings by name. A method's name starts with a dot. Of overloads, the first counts."""
    body = ast.parse(stub).body
    named = [("", node) for node in body] + [(".", node) for node in body[-1].body]
    return {
        prefix + node.name: ast.get_docstring(node)
        for prefix, node in reversed(named)
        if isinstance(node, ast.FunctionDef)
    }


@pytest.fixture(scope="module")
def public(library):
    return [op for op in library.ops.values() if op.entry.is_public]


def test_the_library_describes_every_op_argument_and_result(library, public):
    assert [name for name, op in library.ops.items() if not op.entry.doc] == []
    undescribed = [
        (op.entry.name, param.name)
        for op in public
        for param in op.entry.params
        if not re.fullmatch(r"\S+ .*\.", docstrings.meaning_of(op.entry, param))
    ]
    assert undescribed == []
    assert [op.entry.name for op in public if not docstrings.returns(op_code(op, library))] == []


def test_a_borrowed_description_names_no_argument_that_the_op_lacks(library, public):
    arguments = {param.name for op in public for param in op.entry.params} - library.ops.keys()
    for entry in (op.entry for op in public if op.entry.doc_like):
        text = " ".join([*entry.documentation.params.values(), entry.documentation.returns])
        named = set(re.findall(r"`(\w+)`", text)) & arguments
        assert named <= {param.name for param in entry.params}, entry.name


def test_the_librarys_prose_has_no_markup_outside_code_spans(public):
    for entry in (op.entry for op in public):
        given = entry.documentation
        for text in (entry.doc, given.returns, *given.params.values()):
            assert not re.search(r"[*|`\\]|_\b", re.sub(r"`[^`\n]+`(?!\w)", "", text)), entry.name
        # Napoleon takes what stands before a colon, even in a code span, for the result's type.
        assert ":" not in given.returns, entry.name


def test_the_sections_follow_from_the_entry(generate):
    docs = stub_docs(
        generate("""
            - op: f
              args: (Tensor x, Tensor? gate = None, float a = 0.5, str mode = "up")
              doc: Gates `x`.
              params: {x: The signal., gate: The gate., a: The gain.}
              example: {x: [1, -2], a: 2}
              elementwise: a * x if gate is None or mode == "up" else x * gate
              inplace: x
              python: [top, method]
              aliases: g
        """)["_op_stubs.pyi"]
    )
    assert docs["f"].split("\n") == [
        "Gates `x`.",
        "",
        "`g` is an alias. The in-place variant `f_` writes the result into `x`.",
        "",
        "As a keyword, you may write `input` for `x`.",
        "",
        "Args:",
        "    x: The signal. A tensor of floats, or a number.",
        "    gate: The gate. A tensor of floats, or a number; optional.",
        "    a: The gain. A float; `0.5` by default.",
        '    mode: A str; `"up"` by default.',
        "    name: Ignored. It is accepted for compatibility with Paddle.",
        "",
        "Returns:",
        "    A tensor with the shape that `x` and `gate` broadcast to, and the dtype that they",
        "    promote to.",
        "",
        "Examples:",
        "    >>> import gradsmith as gs",
        "    >>> x = gs.to_tensor([1.0, -2.0])",
        "    >>> result = ops.f(x, a=2.0)",
    ]
    assert "is `x`: the signal." in docs[".f"] and "    x:" not in docs[".f"]
    assert docs[".f"].endswith(">>> result = x.f(a=2.0)")
    for name in ("f_", "g", "g_", ".f_"):
        assert docs[name].startswith("Gates `x`.\n\n") and "Args:" not in docs[name]
        assert "See `f` for" in docs[name].replace("\n", " ")


def test_doc_like_fills_in_from_the_file_and_from_the_library(compile_text, library):
    ops = compile_text("""
        - {op: f, args: "(Tensor x, int axis, bool keepdim)", composite: x, doc_like: g}
        - op: g
          args: (Tensor x, int axis)
          doc_like: [f, sum]
          params: {axis: Own.}
          composite: x
    """).registry.ops
    of_sum = library.ops["sum"].entry.documentation
    found = ops["f"].entry.documentation
    assert found.params == {"axis": "Own.", "keepdim": of_sum.params["keepdim"]}
    assert found.returns == of_sum.returns
    assert ops["g"].entry.documentation.params == {"axis": "Own."}


def test_descriptions_and_doctests_stay_text(generate):
    text = 'Has """ \\N {{ 7 * 7 }} */ ??/ <b>é</b> and a last \\'
    session = f">>> print(r'{text}')\n```\n# {text}"
    entry = {"op": "f", "args": "(Tensor x)", "composite": "x", "example": session}
    files = generate(json.dumps([entry | {"params": {"x": text}, "returns": text}]).encode())
    assert stub_docs(files["_op_stubs.pyi"])["f"].count(text) == 4
    assert files["ops.md"].count(python.markdown(text)) == 2
    assert "\n    ```\n    # Has" in files["ops.md"]


def test_a_users_reference_never_runs(generate, tmp_path):
    marker = tmp_path / "ran"
    generate(f"""
        - op: f
          args: (Tensor x)
          example: {{x: [1]}}
          elementwise: x
          reference: open("{marker}", "w")
    """)
    assert not marker.exists()


def test_rendering_a_file_as_load_ops_does_imports_no_numpy(root):
    code = """if True:
        import sys, pathlib, codegen.driver, codegen.render
        from codegen.back.api import op_code
        library = codegen.driver.load_library(pathlib.Path("ops.yaml"))
        codegen.render.render_file("python.cpp", library, [op_code(library.ops["add"], library)])
        sys.exit("numpy" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", code], cwd=root).returncode == 0


@pytest.fixture(scope="module")
def evaluated(compile_text):
    """The last lines of the example that an entry would have in the library."""

    def run(**keys):
        entry = {"op": "f", "args": "(Tensor x)", "composite": "x"} | keys
        compiled = compile_text(json.dumps([entry]).encode())
        registry = replace(compiled.registry, base=None)
        (code,) = examples.evaluate_examples(list(compiled.codes), registry)
        return examples.example(code).split("\n")[2:]

    return run


@pytest.mark.parametrize(
    ("reference", "values", "expected"),
    [
        ("x / 4", [1, 2], [">>> ops.f(x).tolist()", "[0.25, 0.5]"]),
        ("x.sum() > 0", [1, 2], [">>> ops.f(x).item()", "True"]),
        ("x / 3", [1, 2], [">>> print(ops.f(x).numpy().round(4))", "[0.3333 0.6667]"]),
        ("x.sum() / 3", [2], [">>> round(ops.f(x).item(), 4)", "0.6667"]),
        # With four decimals, a rounding error could tip this either way.
        ("x", [0.12345], [">>> print(ops.f(x).numpy().round(3))", "[0.123]"]),
    ],
)
def test_the_output_comes_from_the_reference(evaluated, reference, values, expected):
    assert evaluated(reference=reference, example={"x": values}) == expected


def test_without_an_example_the_first_sample_gives_one(evaluated):
    found = evaluated(reference="2 * x", samples={"x": {"values": [3, 4]}})
    assert found == [">>> ops.f(x).tolist()", "[6.0, 8.0]"]


@pytest.mark.parametrize(
    ("reference", "message"),
    [("x[5]", "'reference' raises IndexError for the example"), ("none", "write a doctest")],
)
def test_an_example_without_a_result_is_an_error(evaluated, reference, message):
    with pytest.raises(RegistryError, match=rf"user.yaml:1:\d+: error: op 'f': .*{message}"):
        evaluated(reference=reference, example={"x": [1]})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("params: ‸text", "'params' must be a mapping"),
        ("params: {‸axes: The axis.}", "unknown argument 'axes'; did you mean 'axis'?"),
        ("params: {x: ‸[a]}", "the description of 'x' must be text"),
        ("returns: ‸' '", "'returns' is empty"),
        ("doc_like: ‸summ", "unknown op 'summ'; did you mean 'sum'?"),
        ("example: ‸f(x)", "or a doctest that starts with '>>> '"),
        ("example: ‸[1]", "must be a mapping"),
        ("example: ‸{axis: 1}", "the example needs a value for 'x'"),
        ("example: {x: [1], axis: ‸1.5}", "the example's 'axis' is not a valid int"),
        ("example: {x: [1, ‸one]}", "the example's 'x' must hold numbers or bools"),
        ("example: {x: ‸[[1, 2], [3]]}", "the rows of the example's 'x' differ in shape"),
    ],
)
def test_a_bad_value_is_refused(expect, line, message):
    expect(f"- op: f\n  args: (Tensor x, int axis = 0)\n  composite: x\n  {line}\n", message)
