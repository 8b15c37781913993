"""The Python examples in the manual run, and print what it shows."""

import doctest
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"
# The examples of these need a GPU, or files of their own.
TESTED_ELSEWHERE = {"add-an-op.md", "gpu.md"}
PAGES = sorted(
    page.name
    for page in DOCS.glob("*.md")
    if "\n```py" in page.read_text(encoding="utf-8") and page.name not in TESTED_ELSEWHERE
)


@pytest.mark.cpu_only("the examples print their place")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_hold(page):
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
