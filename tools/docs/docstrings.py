"""Renders a docstring, which is Markdown with Google-style sections, as plain Markdown."""

import inspect
import textwrap
from typing import Any

# Only `tools/dev docs` installs it.
import griffe  # type: ignore[import-not-found, unused-ignore]

_TITLES = {"parameters": "Arguments", "other parameters": "Keyword arguments"}
_ONE_RESULT = {"returns_multiple_items": False, "returns_named_value": False}


def summary(docstring: str | None) -> str:
    """Returns the first sentence, on one line."""
    paragraph = " ".join(inspect.cleandoc(docstring or "").partition("\n\n")[0].split())
    sentence, stop, _ = paragraph.partition(". ")
    return sentence + stop.strip()


def as_markdown(docstring: str | None) -> str:
    options: dict[str, Any] = {"warnings": False, **_ONE_RESULT}
    sections = griffe.parse_google(griffe.Docstring(docstring or ""), **options)
    return "\n\n".join(map(_section, sections))


def _section(section: Any) -> str:
    kind = section.kind.value
    if kind == "text":
        return str(section.value)
    if kind == "admonition":
        title, parts = section.title, [section.value.description]
    else:
        title = _TITLES.get(kind, kind.capitalize())
        parts = [_example(*each) if kind == "examples" else _item(each) for each in section.value]
    return "\n\n".join([f"```{{rubric}} {title}\n```", *parts])


def _example(kind: Any, text: str) -> str:
    return f"```pycon\n{text}\n```" if kind.value == "examples" else text


def _item(item: Any) -> str:
    """An argument or an exception is a definition, and a result is a paragraph."""
    if isinstance(item, griffe.DocstringReturn | griffe.DocstringYield):
        # Griffe takes whatever precedes a colon for the result's type.
        return (
            f"{item.annotation}: {item.description}" if item.annotation else f"{item.description}"
        )
    term = getattr(item, "name", None) or item.annotation
    return f"`{term}`\n: {textwrap.indent(item.description, '  ').lstrip()}"
