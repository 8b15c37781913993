"""The error for a file that is not there: where it was looked for, and what to write instead."""

from __future__ import annotations

import errno
import inspect
import os
from collections.abc import Sequence

_PACKAGE = __name__.partition(".")[0]


def _calling_script() -> str | None:
    """Returns the file of the code that called gradsmith. An interactive session has none."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == _PACKAGE:
        frame = frame.f_back
    return None if frame is None else frame.f_globals.get("__file__")


def _remedy(path: str, spellings: Sequence[str], suffix: str) -> str | None:
    script = _calling_script()
    for each in (path, *spellings):
        if os.path.isfile(each + suffix):
            return f"write {each!r}"
        if os.path.isfile(os.path.expanduser(each) + suffix):
            return f"only a shell expands '~', so write os.path.expanduser({each!r})"
        if script and os.path.isfile(os.path.join(os.path.dirname(script), each + suffix)):
            return f"for the one beside {script}, write pathlib.Path(__file__).parent / {each!r}"
    return None


def missing_file_error(
    subject: str, path: str, spellings: Sequence[str] = (), *, suffix: str = "", advice: str = ""
) -> FileNotFoundError:
    """Returns the error for the argument `path`, whose file `path + suffix` does not exist.

    `subject` starts the message, as in "load: the path". `spellings` are other paths that the user
    may have meant. If the file of one of them exists, here or beside the calling script, the
    message says what to write. Otherwise it ends with `advice`.
    """
    text = f"{subject} is {path or 'empty'}, but there is no file {os.path.abspath(path + suffix)}"
    if not os.path.isabs(path):
        text += f" (a relative path starts at the working directory, {os.getcwd()})"
    if remedy := _remedy(path, spellings, suffix) or advice:
        text += f"; {remedy}"
    error = FileNotFoundError(text)
    error.errno = errno.ENOENT
    return error
