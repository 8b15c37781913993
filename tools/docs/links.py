"""Turns the public names in a page's prose into links to the API reference."""

import re
from collections.abc import Iterable

# Code blocks, headings and links are matched first, so that the names in them are passed over.
_SKIPPED_OR_NAME = re.compile(
    r"(?ms:^```.*?^```)|(?m:^#.*)|\[[^\]\n]*\]\("
    r"|(?P<cue>\b(?:[Ss]ee|[Uu]se|alias of)\s)?`(?:(?P<name>[\w.]+)(?P<call>\(\))?|[^`]*)`"
)


class Linker:
    """Links a dotted name, such as `gs.sum` or `nn.Linear`, wherever it stands.

    A name without a dot may be an argument or another library's function. It becomes a link only
    after words that point at it, as in "See `conv2d`".
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths: dict[str, str] = {}
        # Of several paths with the same ending, the shortest gets it.
        for path in sorted(paths, key=lambda path: path.count(".")):
            parts = path.split(".")[1:]
            self._paths[".".join(["gs", *parts])] = path
            for start in range(len(parts)):
                self._paths.setdefault(".".join(parts[start:]), path)

    def __call__(self, markdown: str) -> str:
        return _SKIPPED_OR_NAME.sub(self._replace, markdown)

    def _replace(self, match: re.Match[str]) -> str:
        name, cue = match["name"], match["cue"] or ""
        if name not in self._paths or not (cue or "." in name):
            return match[0]
        return f"{cue}{{py:obj}}`{name}{match['call'] or ''} <{self._paths[name]}>`"
