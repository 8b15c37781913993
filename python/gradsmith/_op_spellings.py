"""Retries a call of an op whose arguments do not fit its signature, in the op's other spellings.

The compiled wrapper comes here only after it has failed to match or convert the arguments, so the
op has not run. The op's entry decides which spellings it has: see `codegen/ir/spellings.py`. The
wrapper itself resolves other names of keywords, such as `dim`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from . import _C, _hints, _place


def _is_int(value: object) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, bool)


@_C._provide
class Respeller:
    """The other spellings of one op. The wrapper creates it when a call of that op first fails.

    Args:
        function: The op.
        unpacked: The position of the list whose ints may be given one by one, or -1.
        is_factory: Whether the op takes `device` and `requires_grad`.
        overload: The op that takes a call which does not fit this one, or None.
        unlike_pytorch: What to write for PyTorch's op of this name, or "".
    """

    def __init__(
        self,
        function: Callable[..., Any],
        unpacked: int,
        is_factory: bool,
        overload: Callable[..., Any] | None,
        unlike_pytorch: str,
    ) -> None:
        self._function, self._name = function, function.__name__
        self._unpacked, self._is_factory = unpacked, is_factory
        self._overload, self._unlike_pytorch = overload, unlike_pytorch

    def __call__(self, args: tuple[Any, ...], keywords: dict[str, Any], cause: str) -> Any:
        """Returns the op's result, or raises TypeError with `cause` if no spelling fits.

        Each retry removes one spelling, and comes back here if the call has another.
        """
        if self._unpacked >= 0:
            ints = args[self._unpacked :]
            if len(ints) > 1 and all(map(_is_int, ints)):
                args = (*args[: self._unpacked], ints)
                if not self._has_factory_keywords(keywords):
                    return self._function(*args, **keywords)
        if self._has_factory_keywords(keywords):
            return self._create(args, keywords)
        if self._overload is not None:
            try:
                return self._overload(*args, **keywords)
            except TypeError:
                pass  # The call fits neither op, and the caller named this one.
        self._refuse(cause)

    def _has_factory_keywords(self, keywords: dict[str, Any]) -> bool:
        return self._is_factory and ("device" in keywords or "requires_grad" in keywords)

    def _create(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> _C.Tensor:
        place, requires_grad = keywords.pop("device", None), keywords.pop("requires_grad", False)
        if not isinstance(requires_grad, bool):
            self._refuse(f"'requires_grad' must be a bool, got {requires_grad!r}")
        create: Callable[[], _C.Tensor] = partial(self._function, *args, **keywords)
        if place is None:
            result = create()
        else:
            device = _place.device_of(self._name, place)
            # A program does not record the default device, so a trace needs the explicit copy.
            is_traced = _C._recording_style() is not None
            result = create() if is_traced else _C._call_on_device(device, create)
            if result.place._device != device:
                result = _C._transfer_tensor(result, device, None)
        if requires_grad:
            if not result.is_floating_point():
                self._refuse(f"requires_grad=True needs a float dtype, got {result.dtype.name}")
            result.stop_gradient = False
        return result

    def _refuse(self, cause: str) -> NoReturn:
        remedy = self._unlike_pytorch or _hints.look_up(_hints.tensors.OP_ARGUMENTS, cause)
        raise TypeError(f"{self._name}: {cause}" + f"; {remedy}" * bool(remedy)) from None
