"""Naming the layer in an exception that leaves its call.

The innermost call does all the work. It finds the enclosing calls on the stack, and the outermost
layer that contains its own gives the path. The enclosing calls then see that call in the
traceback, and add nothing. So no state is kept, and a call that succeeds pays nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from types import FrameType
from typing import TYPE_CHECKING, Any

from .._C import Tensor
from .._hints import keyword_hints

if TYPE_CHECKING:
    from ._layer import Layer


def name_layer(
    error: Exception, layer: Layer, inputs: tuple[Any, ...], keywords: dict[str, Any]
) -> None:
    """Adds the layer's class and path to an exception that `Layer.__call__` has just caught."""
    # A fault here, such as a full stack or a user's `extra_repr`, must not replace the exception.
    with suppress(Exception):
        call, *inner = _traceback_frames(error)
        if any(frame.f_code is call.f_code for frame in inner):
            return
        kind, path = type(layer).__name__, _path(layer, call)
        if not _has_plain_message(error):
            error.add_note(f"Raised in {kind}{path}")
            return
        message = str(error)
        is_ours = str(getattr(layer.forward, "__module__", "")).startswith(f"{__package__}.")
        if (
            is_ours
            and not inner
            and (hints := keyword_hints(kind, layer.forward, keywords, "Layer"))
        ):
            message = "\n".join(hints)
        elif inner and _is_built_in(inner[-1]) and type(error) in _ARGUMENT_ERRORS:
            message = _in_terms_of(layer, message, [*inputs, *keywords.values()])
        if not message.startswith(f"{kind}:"):
            message += f" (in {kind}{path})"
        elif path:
            message += f" (in layer{path})"
        error.args = (message,)


_ARGUMENT_ERRORS = (ValueError, TypeError, IndexError)


def _traceback_frames(error: Exception) -> Iterator[FrameType]:
    entry = error.__traceback__
    while entry is not None:
        yield entry.tb_frame
        entry = entry.tb_next


def _path(layer: Layer, call: FrameType) -> str:
    """Returns text such as " 'encoder.0' of Net", or "" if no calling layer contains `layer`."""
    found, frame = "", call.f_back
    while frame is not None:
        if frame.f_code is call.f_code:
            outer: Layer = frame.f_locals["self"]
            for path, each in outer.named_sublayers():
                if each is layer:
                    found = f" '{path}' of {type(outer).__name__}"
        frame = frame.f_back
    return found


def _has_plain_message(error: Exception) -> bool:
    """Whether its one argument is only a message, and not data such as a `KeyError`'s key."""
    return (
        type(error).__module__.partition(".")[0] in ("builtins", "gradsmith")
        and not isinstance(error, StopIteration | StopAsyncIteration)
        and error.args == (str(error),)
    )


def _is_built_in(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == __package__ and frame.f_code.co_name == "forward"


def _in_terms_of(layer: Layer, message: str, arguments: list[Any]) -> str:
    """Replaces the op's name and operands in its message with the layer's settings and inputs."""
    if not (match := re.fullmatch(r"[a-z_]\w*: (.*?)(; (?:got|called with) \w+=.*)?", message)):
        return message
    given = ", ".join(
        f"{each.dtype.name}{each.shape}" if isinstance(each, Tensor) else type(each).__name__
        for each in arguments
    )
    settings = f"has the settings ({text}) and " if (text := layer.extra_repr()) else ""
    return f"{type(layer).__name__}: {match[1]}; the layer {settings}was called with {given}"
