"""The manual holds: its Python examples run and print what it shows, and its links lead on."""

import doctest
import operator
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import gradsmith as gs

DOCS = Path(__file__).parents[3] / "docs"
# See custom/test_guide.py, cuda/test_places.py and tests/frameworks/test_manual_page.py.
TESTED_ELSEWHERE = {"add-an-op.md", "gpu.md", "frameworks.md"}
PAGES = sorted(
    page.name
    for page in DOCS.glob("*.md")
    if re.search(r"^```(python|pycon)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    and page.name not in TESTED_ELSEWHERE
)
# A YAML block is a file if its first line is a comment with the file's name.
BLOCK = re.compile(r"^```(python|pycon|console|yaml(?=\n# \S+\.yaml$))\n(.*?)^```", re.M | re.S)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def check_commands(session):
    for line, shown in re.findall(r"^\$ gradsmith (.*)\n((?:[^$\n].*\n)*)", session, re.MULTILINE):
        command = [sys.executable, "-m", "gradsmith", *shlex.split(line)]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert doctest.OutputChecker().check_output(shown, result.stdout, FLAGS), result.stdout


@pytest.mark.cpu_only("the examples print their place")
@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRADSMITH_CACHE_DIR", str(tmp_path / "cache"))
    text, names = (DOCS / page).read_text(encoding="utf-8"), {}
    blocks = list(BLOCK.finditer(text))
    assert blocks
    runner = doctest.DocTestRunner(optionflags=FLAGS)
    for block in blocks:
        line = text.count("\n", 0, block.start(2))
        if block[1] == "python":
            exec(compile("\n" * line + block[2], page, "exec"), names)
        elif block[1] == "yaml":
            Path(block[2].split()[1]).write_text(block[2], encoding="utf-8")
        elif block[1] == "console":
            check_commands(block[2])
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


def test_the_contents_list_every_page():
    index = (DOCS / "index.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[.+?\]\(([\w-]+\.md)\)", index, re.MULTILINE)
    assert sorted([*listed, "index.md"]) == sorted(page.name for page in DOCS.glob("*.md"))


@pytest.mark.parametrize(
    "page", sorted([*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]), ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
