"""What cannot be exported is refused before anything is built. None of this needs a framework."""

import re
from pathlib import Path

import pytest

import gradsmith as gs
from gradsmith._command import main
from gradsmith._extension.generate import compile_project
from gradsmith._extension.project import Project

PLAIN = "- {op: cube, args: (Tensor x), elementwise: x * x * x}\n"


def exported(tmp_path, text, only=None):
    (path := Path(tmp_path, "ops.yaml")).write_text(text)
    return compile_project(Project.of(path, None).for_framework("torch", only)).codes


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("args: (Tensor x), composite: x @ x", "it is a `composite`"),
        ("args: (Tensor x), infer: 'along(x, -1)', kernel: odd, backward: none", "hand-written"),
        ("args: '(Tensor x, Padding p)', elementwise: _ = p; x * 2", "no type for 'p'"),
    ],
)
def test_an_entry_is_refused_with_its_line_and_the_reason(tmp_path, entry, cause):
    text = f"{PLAIN}\n- {{op: odd, {entry}}}\n"
    with pytest.raises(ValueError, match=rf"ops.yaml:3:\d+: error: op 'odd': .*{cause}"):
        exported(tmp_path, text)
    assert [code.entry.name for code in exported(tmp_path, text, "cube")] == ["cube"]


def test_a_private_composite_is_left_out_and_a_callee_is_compiled(tmp_path):
    text = """
- {op: _square, args: (Tensor x), composite: x @ x}
- {op: steep, args: (Tensor x), elementwise: exp(x), backward: {x: grad * out}}
- {op: outer, args: (Tensor x), elementwise: steep(x) * x}
"""
    assert [code.entry.name for code in exported(tmp_path, text)] == ["steep", "outer"]
    assert [code.is_exported for code in exported(tmp_path, text, ["outer"])] == [False, True]


@pytest.mark.parametrize(
    ("rule", "is_linear"),
    [
        ("grad * cos(x) - grad / 2", True),
        ("where(x > 0, row_sum(grad), 0)", True),
        ("clip(grad, -1, 1)", False),
        ("grad * grad", False),
        ("grad + 1", False),
        ("x / grad", False),
        ("where(grad > 0, grad, 0)", False),
    ],
)
def test_a_surrogate_has_forward_mode_only_if_it_is_linear(tmp_path, rule, is_linear):
    text = f"- {{op: f, args: (Tensor x), rowwise: x, backward: {{x: '{rule}'}}, surrogate: true}}"
    assert exported(tmp_path, text)[0].variants[0].is_linear == is_linear


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"framework": "pytorch"}, ValueError, "'gradsmith', 'torch' or 'jax', got 'pytorch'"),
        ({"framework": "cpp"}, ValueError, "gradsmith build --framework cpp"),
        ({"only": "cube"}, ValueError, "needs another framework"),
        ({"framework": "torch", "only": []}, TypeError, "names of some ops"),
        ({"framework": "torch"}, ModuleNotFoundError, "needs PyTorch, which is not installed"),
    ],
)
def test_bad_options(tmp_path, monkeypatch, options, error, text):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    (tmp_path / "ops.yaml").write_text(PLAIN)
    with pytest.raises(error, match=re.escape(text)):
        gs.load_ops(tmp_path / "ops.yaml", **options)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["-o", "my-ops", "--framework", "torch"], "the name to import, and 'my-ops' cannot"),
        (["-o", "class", "--framework", "cpp"], "the namespace of the ops"),
        (["-o", "ops", "--framework", "torch", "--only", "cbue"], "did you mean 'cube'"),
    ],
)
def test_a_bad_build_writes_nothing(tmp_path, monkeypatch, capsys, words, text):
    monkeypatch.chdir(tmp_path)
    Path("ops.yaml").write_text(PLAIN)
    assert main(["build", "ops.yaml", *words]) == 1
    assert text in capsys.readouterr().err
    assert [each.name for each in tmp_path.iterdir()] == ["ops.yaml"]
