"""An exception, in a form that can be sent or kept."""

from __future__ import annotations

import contextlib


class ExceptionWrapper:
    """An exception as a pickle and text.

    It holds no frames, which would keep a loader and its workers alive.
    """

    def __init__(self, error: Exception) -> None:
        import pickle
        import traceback

        self._summary = "".join(traceback.format_exception_only(error)).strip()
        self._traceback = "".join(traceback.format_exception(error)).strip()
        self._pickled = b""
        with contextlib.suppress(Exception):
            self._pickled = pickle.dumps(error)

    def rebuild(self, where: str) -> Exception:
        import pickle

        error: Exception = RuntimeError(self._summary)
        with contextlib.suppress(Exception):
            error = pickle.loads(self._pickled)
        error.add_note(f"{where}:\n{self._traceback}")
        return error
