"""Turns the plain Markdown under docs/ into the pages of a site that stands alone.

A page may link to any file or folder of the repository, as in `../examples/cpp`. The site has no
repository to point at, so each such target becomes a page of its own under `source/`. The
navigation comes from docs/index.md: each `##` heading is a group, and each row of the table below
it starts with the link to a page.
"""

import os
import posixpath
import re
from pathlib import Path

# Code is matched too, so that text in it which looks like a link is passed over.
_CODE_OR_LINK = re.compile(r"(?ms:^```.*?^```)|`[^`\n]*`|\]\((?P<path>[^)#:\s]+)(?=[)#])")
_LISTED_PAGE = re.compile(r"^\| \[(.+?)\]\(([^)#]+)\)", re.MULTILINE)
_IMAGES = {".png", ".svg"}
_LANGUAGES = {".py": "python", ".pyi": "python", ".yaml": "yaml", ".toml": "toml", ".cu": "cuda"}
_LANGUAGES |= {".cuh": "cuda", ".h": "cpp", ".cpp": "cpp", ".json": "json", ".build": "meson"}
_UNLISTED = "---\norphan: true\nnosearch: true\n---\n"


def collect(root: Path) -> dict[str, str | bytes]:
    """Returns the pages under `root`/docs and all that they link to, by their paths in the site."""
    site: dict[str, str | bytes] = {}
    pending = sorted((root / "docs").glob("*.md"))
    while pending:
        path = pending.pop()
        name = _site_path(root, path)
        if name in site:
            continue
        if path.suffix in _IMAGES:
            site[name] = path.read_bytes()
        elif path.is_dir():
            site[name] = _relink(root, _listing(root, path), path, name, pending)
        elif path.suffix == ".md":
            text = _relink(root, path.read_text(encoding="utf-8"), path.parent, name, pending)
            # A page under docs/ that the navigation lacks gets Sphinx's warning.
            site[name] = text if path.parent == root / "docs" else f"---\norphan: true\n---\n{text}"
        else:
            site[name] = _highlighted(root, path)
    index = str(site["index.md"])
    return site | {"index.md": index + _navigation(index)}


def _site_path(root: Path, path: Path) -> str:
    if path == root / "docs":
        return "index.md"
    if path.is_relative_to(root / "docs"):
        return path.relative_to(root / "docs").as_posix()
    name = f"source/{path.relative_to(root).as_posix()}"
    return name if path.suffix in {".md", *_IMAGES} else f"{name}.md"


def _relink(root: Path, text: str, folder: Path, name: str, pending: list[Path]) -> str:
    """Points the links of the page `name` at the site's files, and queues their targets."""

    def replace(match: re.Match[str]) -> str:
        if match["path"] is None:
            return match[0]
        target = Path(os.path.normpath(folder / match["path"]))
        if not (target.exists() and target.is_relative_to(root)):
            return match[0]  # Sphinx reports it, with its line.
        pending.append(target)
        return "](" + posixpath.relpath(_site_path(root, target), posixpath.dirname(name) or ".")

    return _CODE_OR_LINK.sub(replace, text)


def _listing(root: Path, folder: Path) -> str:
    """Subfolders are named and not linked, or one link would bring in the whole repository."""
    children = sorted(each for each in folder.iterdir() if not each.name.startswith((".", "__pyc")))
    items = [f"- `{c.name}/`" if c.is_dir() else f"- [`{c.name}`]({c.name})" for c in children]
    return "\n".join([f"{_UNLISTED}# `{folder.relative_to(root)}/`\n", *items, ""])


def _highlighted(root: Path, path: Path) -> str:
    fence, language = "`" * 8, _LANGUAGES.get(path.suffix, "text")
    # With `force`, code that the highlighter does not fully understand is no warning.
    block = f"{fence}{{code-block}} {language}\n:force:\n\n{path.read_text(encoding='utf-8')}"
    return f"{_UNLISTED}# `{path.relative_to(root)}`\n\n{block}\n{fence}\n"


def _navigation(index: str) -> str:
    trees = []
    for group in re.split(r"^## ", index, flags=re.MULTILINE)[1:]:
        if entries := [f"{title} <{page}>" for title, page in _LISTED_PAGE.findall(group)]:
            options = [":hidden:", f":caption: {group.splitlines()[0]}", ""]
            trees.append("\n".join(["", "```{toctree}", *options, *entries, "```", ""]))
    return "".join(trees)
