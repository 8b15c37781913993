"""How a file is saved and how its scalars are written change neither output nor positions."""

import codecs

import pytest

HEAD = "- op: f\n  args: (Tensor x, str mode = 'é')\n"
REGISTRY = (
    f"# Größe\n{HEAD}  doc: Déjà vu, 日本語 🙂\n  elementwise: |\n    y = exp(x)\n"
    "    y * x if mode == 'é' else y\n"
)
SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16, big-endian, CRLF": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode(
        "utf-16be"
    ),
    "UTF-32": lambda text: text.encode("utf-32"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_each_form_of_a_file_gives_the_same_output(generate, form):
    plain = generate(REGISTRY.encode())
    assert "Déjà vu, 日本語 🙂" in plain["ops.md"]
    assert generate(SAVED_AS[form](REGISTRY)) == plain


@pytest.mark.parametrize("form", SAVED_AS)
def test_columns_count_characters_in_each_form_of_a_file(errors, form):
    line = '- {op: f, doc: 日本🙂, args: (Tensor x), composite: \'x if "é" == "é" else typo\'}\n'
    found = errors(SAVED_AS[form](line + line.replace("op: f", "op: g")))
    column = line.index("typo") + 1
    assert [error.partition(": ")[0] for error in found] == [f"1:{column}", f"2:{column}"]


@pytest.mark.parametrize(
    "scalar",
    [
        "x + ‸t",
        "x +\n    x +\n      ‸t",
        "|\n    tt = x  # t\n\n    tt + ‸t",
        "|2-  # t x\n    x + ‸t",
        ">\n    x +\n    x + ‸t",
        ">-\n    (x +\n       x + ‸t)",
        "'x if mode == ''t'' else ‸t'",
        "'''t'' + mode if ‸t else x'",
        '"x if mode == \\"t\\" else ‸t"',
        '"x +\\t‸t"',
        '"y = x\\ny + ‸t"',
        '"\\x78\\u0020+ x + \\\n    ‸t"',
        "\"x if mode == '\\xe9\\U0001F642' else ‸t\"",
        "&t ‸t",
        "!!str ‸t",
        "&t |\n    x + ‸t",
    ],
)
def test_an_error_points_into_any_style_of_scalar(expect, scalar):
    expect(f"{HEAD}  elementwise: {scalar}\n", "unknown name 't'")


def test_an_error_points_into_a_folded_signature(expect):
    expect("- op: f\n  args: >-\n    (Tensor x,\n    ‸flot a)\n  composite: x", "'float'")


def test_lines_joined_by_mistake_get_advice(expect):
    expect(f"{HEAD}  elementwise: >\n    y = x\n    ‸y * y\n", "start the formula with `|`")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  doc: Note‸: this", "quote text that holds ': '"),
        ("  doc: ‸`x` twice", "put the text in quotes"),
        ("‸\tdoc: Text", "spaces, not tabs"),
        ('  doc: ‸"Open', "this quote is never closed"),
        ("  doc: ‸*nowhere", "undefined alias"),
        ("  doc: a‸\x07", "U+0007 is not allowed"),
        ('  doc: "\\U‸FFFFFFFF"', "out of range"),
        (" ‸doc: Text", "bad YAML"),
    ],
)
def test_bad_yaml_is_reported_with_its_op(expect, line, message):
    expect(f"{HEAD}{line}\n  composite: x\n", message)


@pytest.mark.parametrize("text", ["", "\n\n", "# Nothing yet.\n", "[]"])
def test_an_empty_file_is_refused(errors, text):
    assert errors(text.encode()) == [
        "1:1: error: the registry is empty; an entry starts with `- op: NAME`"
    ]


@pytest.mark.parametrize("text", ["‸op: f\nargs: (Tensor x)\n", "# Notes\n‸just words\n"])
def test_a_file_that_is_no_list_is_refused(expect, text):
    expect(text, "must be a list", op="")


def test_a_second_document_is_refused(errors):
    (error,) = errors(f"{HEAD}  composite: x\n---\n- op: g\n  args: (Tensor x)\n  composite: x\n")
    assert error.startswith("4:1: error: ")
    assert "another document" in error


@pytest.mark.parametrize(
    ("data", "place"),
    [(b"- op: f\r  doc: caf\xe9\r", "2:11"), (codecs.BOM_UTF8 + b"# \xc3\xa9\xe9", "1:4")],
)
def test_another_encoding_is_reported_at_its_first_bad_byte(errors, data, place):
    assert errors(data) == [f"{place}: error: the file is not valid UTF-8; save it as UTF-8"]


def test_a_file_cut_in_the_middle_of_a_utf_16_character_is_reported_there(errors):
    data = "- op: f\r\n  doc: é".encode("utf-16")[:-1]
    assert errors(data) == ["2:8: error: the file is not valid UTF-16-LE; save it as UTF-8"]


@pytest.mark.parametrize("first", ["# Notes\n", f"{HEAD}  composite: x\n"])
@pytest.mark.parametrize("heading", ["", "# More\n"])
def test_the_byte_order_mark_between_two_joined_files_is_skipped(generate, first, heading):
    second = f"{heading}- op: g\n  args: (Tensor x)\n  composite: x\n"
    joined = generate(first.encode("utf-8-sig") + second.encode("utf-8-sig"))
    assert joined == generate((first + second).encode())
