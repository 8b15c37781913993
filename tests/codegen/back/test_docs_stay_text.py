"""Whatever a `doc` holds, each output carries it as text."""

import ast
import json
import re

import pytest

DOCS = [
    'Says "this" and \'that"',
    'Triple """ and \'\'\' quotes """',
    "A path C:\\new\\u1234\\N and a last \\",
    "First line \\\nsecond line",
    "Braces {x} {0} {{ y }} {% if z %} {# c #} %s",
    "Ends a comment */ and opens /* one // too",
    "Trigraphs ??/ ??= ???( and a last ??/",
    "A list\n\n- one\n+ two\n1. three\n\nTitle\n===\nOther\n---\n# Heading\n```",
    "<b>Bold</b> &amp; *stars* _low_ [a](b) a|b ~c~",
    "Déjà 日本語 🙂 é1",
    "Long, " + 'with "commas", (brackets) && ü, ' * 12 + "and an end",
]
LITERAL = r'"(?:\\.|[^"\\\n])*"'


def literals_after(code, marker):
    """The value of the adjacent C++ string literals that follow the marker."""
    run = re.search(rf"{re.escape(marker)}((?:\s*{LITERAL})+)[,;}}]", code)[1]
    assert "??" not in run
    pieces = "".join(literal[1:-1] for literal in re.findall(LITERAL, run))
    escapes = {b"n": b"\n", b'"': b'"', b"\\": b"\\", b"?": b"?"}
    return re.sub(
        rb"\\([0-7]{1,3}|.)",
        lambda match: escapes.get(match[1]) or bytes([int(match[1], 8)]),
        pieces.encode("ascii"),
    ).decode()


@pytest.fixture(scope="module", params=DOCS, ids=lambda doc: doc[:12])
def doc(request):
    return request.param


@pytest.fixture(scope="module")
def entry(doc):
    quoted = json.dumps(doc, ensure_ascii=False)
    return (
        f"- op: f\n  args: (Tensor x)\n  doc: {quoted}\n  composite: x\n  python: [top, method]\n"
    )


@pytest.fixture(scope="module")
def files(generate, entry):
    return generate(entry.encode())


def test_the_stub_gives_the_doc_back(files, doc):
    nodes = ast.walk(ast.parse(files["_op_stubs.pyi"]))
    docs = [ast.get_docstring(node) for node in nodes if isinstance(node, ast.FunctionDef)]
    assert docs == [doc, None, doc]  # The function, its overload for `input=`, and the method.


def test_the_cpp_strings_spell_the_doc_and_the_entry(files, doc, entry):
    assert literals_after(files["python_0.cpp"], ".doc =") == f"f(x, *, name=None)\n--\n\n{doc}"
    assert literals_after(files["ops_0.cpp"], "kEntry =") == entry


def test_the_header_keeps_the_doc_inside_its_comment(files, doc):
    comment = files["ops.h"].partition("::ops {\n\n")[2].partition("\nTensor f(")[0].split("\n")
    for line, original in zip(comment, doc.split("\n"), strict=True):
        assert line.startswith(f"// {original}".rstrip())
        assert not line.endswith(("\\", "??/"))


def test_the_reference_page_escapes_all_markup(files, doc):
    text = files["ops.md"].partition("\n```\n\n")[2].partition("\n\nTakes ")[0]
    assert re.sub(r"\\([^\w\s]|_)", r"\1", text) == doc
    unescaped = re.sub(r"\\.", "x", text)
    assert not re.search(r"[*_<>\[\]`#&|~{}]|^([-+=]|\d+\.)", unescaped, re.MULTILINE)


def test_a_last_line_like_a_comment_stays_in_the_entry(generate):
    entry = "- op: f\n  args: (Tensor x)\n  composite: x\n  doc: |\n    Text\n    # More\n"
    code = generate(entry + "\n# The next section\n")["ops_0.cpp"]
    assert literals_after(code, "kEntry =") == entry
