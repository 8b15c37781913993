"""The manual holds: its Python examples run and print what it shows, and its links lead on."""

import doctest
import operator
import re
from pathlib import Path

import pytest

import gradsmith as gs

DOCS = Path(__file__).parents[3] / "docs"
# These need a compiler and a GPU: see custom/test_guide.py and cuda/test_places.py.
TESTED_ELSEWHERE = {"add-an-op.md", "gpu.md"}
PAGES = sorted(
    page.name
    for page in DOCS.glob("*.md")
    if "\n```py" in page.read_text(encoding="utf-8") and page.name not in TESTED_ELSEWHERE
)


@pytest.mark.cpu_only("the examples print their place")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = (DOCS / page).read_text(encoding="utf-8"), {}
    blocks = list(re.finditer(r"^```(python|pycon)\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    assert blocks
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for block in blocks:
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            exec(compile("\n" * line + block[2], page, "exec"), names)
        else:
            session = doctest.DocTestParser().get_doctest(block[2], names, page, page, line)
            assert runner.run(session, clear_globs=False).failed == 0
            names = session.globs


def test_what_is_listed_as_missing_is_missing():
    text = (DOCS / "porting.md").read_text(encoding="utf-8")
    table = text[text.index("| Area | Absent |") :].split("\n\n")[0]
    names = re.findall(r"`([\w.]+)`", table)
    assert len(names) > 30
    for name in names:
        with pytest.raises(AttributeError):
            operator.attrgetter(name)(gs)


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
