"""`tools/dev docs`: the pages that it gathers, the docstrings that it renders, and the site."""

import importlib
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gradsmith as gs
from tools.docs import pages
from tools.docs.links import Linker

ROOT = Path(__file__).parents[2]
needs_packages = pytest.mark.skipif(
    not importlib.util.find_spec("sphinx"), reason="`tools/dev docs` installs the site's packages"
)


@pytest.fixture
def collect(tmp_path):
    def collect(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return pages.collect(tmp_path)

    return collect


def test_links_out_of_the_manual_lead_to_pages_of_the_site(collect):
    site = collect(
        {
            "docs/index.md": "[a](../src) [b](../NOTES.md#top) `[c](../src)` [d](../absent)\n",
            "NOTES.md": "[back](docs/index.md)",
            "src/main.py": "print(1)",
            "src/deep/other.py": "",
        }
    )
    assert set(site) == {"index.md", "source/NOTES.md", "source/src.md", "source/src/main.py.md"}
    links = "[a](source/src.md) [b](source/NOTES.md#top) `[c](../src)` [d](../absent)\n"
    assert site["index.md"] == links
    assert site["source/NOTES.md"].endswith("[back](../index.md)")
    assert site["source/src.md"].endswith("- `deep/`\n- [`main.py`](src/main.py.md)\n")
    assert "print(1)" in site["source/src/main.py.md"]


def test_the_navigation_follows_the_tables_of_the_index(collect):
    index = "# Top\n\n## Start\n\n| Page | |\n| - | - |\n| [First](a.md) | [More](b.md) |\n"
    site = collect({"docs/index.md": index, "docs/a.md": "", "docs/b.md": ""})
    tree = "\n```{toctree}\n:hidden:\n:caption: Start\n\nFirst <a.md>\n```\n"
    assert site["index.md"] == index + tree


def test_public_names_in_prose_link_to_the_reference():
    link = Linker(["gradsmith.nn.functional.relu", "gradsmith.relu", "gradsmith.nn.Linear"])
    assert link("`nn.Linear` calls `gs.relu()`. See `relu`.") == (
        "{py:obj}`nn.Linear <gradsmith.nn.Linear>` calls {py:obj}`gs.relu() <gradsmith.relu>`. "
        "See {py:obj}`relu <gradsmith.relu>`."
    )
    plain = "# `gs.relu`\n`relu`, `gs.Linear`, `gs.relu(x)`, [`gs.relu`](a.md)\n```\n`gs.relu`\n```"
    assert link(plain) == plain


@needs_packages
def test_a_docstring_keeps_all_its_text():
    docstring = """Halves `x`. It is `x * 0.5`.

    Args:
        x: A tensor,
            of any shape.
        *rest: Unused.

    Returns:
        A pair: the half, with the shape
        of `x`, and the rest.

    Raises:
        ValueError: If `x` is odd.

    Examples:
        >>> for each in (2, 4):
        ...     print(half(each))
        1
        2
    """
    docstrings = importlib.import_module("tools.docs.docstrings")
    assert docstrings.summary(docstring) == "Halves `x`."
    assert docstrings.as_markdown(docstring).split("\n\n") == [
        "Halves `x`. It is `x * 0.5`.",
        "```{rubric} Arguments\n```",
        "`x`\n: A tensor,\n  of any shape.",
        "`*rest`\n: Unused.",
        "```{rubric} Returns\n```",
        "A pair: the half, with the shape\nof `x`, and the rest.",
        "```{rubric} Raises\n```",
        "`ValueError`\n: If `x` is odd.",
        "```{rubric} Examples\n```",
        "```pycon\n>>> for each in (2, 4):\n...     print(half(each))\n1\n2\n```",
    ]


@needs_packages
@pytest.mark.slow
def test_a_warning_fails_the_build(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("CI", "true")  # Sphinx takes it as a request for colour, even in a pipe.
    build = importlib.import_module("tools.docs.__main__").build
    assert build({"index.md": "# Top\n\n[Gone](absent.md)\n"}, tmp_path) != 0
    assert capsys.readouterr().err.startswith("docs/index.md:3: WARNING")


@needs_packages
@pytest.mark.slow
def test_the_site_has_every_public_name_and_stands_alone(tmp_path):
    subprocess.run([sys.executable, "-m", "tools.docs", "--output", tmp_path], cwd=ROOT, check=True)
    site = {path: path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.html")}

    anchors = {name for text in site.values() for name in re.findall(r' id="([\w.]+)"', text)}
    # `dir` also lists names of PyTorch's that only raise an AttributeError with a hint.
    members = [name for name in dir(gs.Tensor) if hasattr(gs.Tensor, name)]
    wanted = {f"gradsmith.Tensor.{name}" for name in members if not name.startswith("_")}
    for path, module in sys.modules.items():
        if path.partition(".")[0] == "gradsmith" and "._" not in path:
            names = [n for n in module.__all__ if not isinstance(getattr(module, n), type(gs))]
            wanted |= {f"{module.__name__}.{name}" for name in names}
    assert len(wanted) > 900 and wanted <= anchors
    assert "conv2d" in (tmp_path / "searchindex.js").read_text(encoding="utf-8")

    # An anchor may lead to another site. Scripts, styles and images may not come from one.
    target = r'<(?:a [^>]*href="(?!https?:)|(?:link|script|img) [^>]*(?:href|src)=")([^"#?]*)'
    for path, text in site.items():
        for name in set(re.findall(target, text)):
            assert (path.parent / name).exists(), (path, name)
