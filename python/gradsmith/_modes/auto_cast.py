"""Running each op in the precision that its registry entry asks for."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from functools import cache

from .. import _C
from .._hints import explain_constructor
from .._registry import LIBRARY, loaded, op_info, op_names
from .context import InterceptorMode


def checked_level(owner: str, level: object) -> str:
    if not isinstance(level, str) or level.upper() not in ("O0", "O1", "O2"):
        raise ValueError(f"{owner}: 'level' must be 'O0', 'O1' or 'O2', got {level!r}")
    return level.upper()


@cache
def _main_names() -> dict[str, str]:
    """Maps each accepted spelling of an op, including Paddle's kernel names, to its main name."""
    names: dict[str, str] = {}
    for info in map(op_info, op_names()):
        prefix = "elementwise_" if info["body"] == "elementwise" else "reduce_"
        for name in (info["name"], *info["aliases"]):
            names |= dict.fromkeys((prefix + name, f"{name}_v2", name), info["name"])
    return names


def _listed_ops(argument: str, names: Iterable[str] | None) -> set[tuple[str, str]]:
    """Resolves a custom list to (registry label, op name) pairs, across all registries."""
    if isinstance(names, str) or not isinstance(names, Iterable | None):
        raise TypeError(f"auto_cast: '{argument}' must be a list of op names, got {names!r}")
    found = set()
    for name in names or ():
        if not isinstance(name, str):
            raise TypeError(f"auto_cast: '{argument}' must be a list of op names, got {name!r}")
        ops = {(LIBRARY, _main_names()[name])} if name in _main_names() else set()
        for label, info in list(loaded.values()):
            if name in (info["name"], *info["aliases"]):
                ops.add((label, info["name"]))
        found |= ops
        if ops:
            continue
        import difflib

        # No error, since a script may list ops that only another library has.
        close = difflib.get_close_matches(name, op_names(), 1)
        hint = f"; did you mean {close[0]!r}?" if close else "; op_names() lists the ops"
        warnings.warn(f"auto_cast: '{argument}' has {name!r}, which is no op{hint}", stacklevel=4)
    return found


@explain_constructor
class auto_cast(InterceptorMode):
    """Turns mixed precision on for this thread, as a context manager or a decorator.

    Each op's float inputs are cast according to its precision class, `gs.op_info(op)["amp"]`. Ops
    of the class "low", such as `matmul`, run in `dtype`. Ops of the class "fp32", such as `sum` and
    `softmax`, run in float32. The other ops promote their inputs as usual. It never casts for a
    view, an in-place op, an op with a float64 or float8 input, or a backward pass. If several are
    nested, the innermost one applies.

    Unlike PyTorch's `autocast`, it takes no device type: it applies to every device, and its
    default dtype is float16 on the CPU too.

    Args:
        enable: Whether to cast. False turns an enclosing `auto_cast` off.
        custom_white_list: The names of further ops to run in `dtype`. An unknown name gives a
            warning.
        custom_black_list: The names of further ops to run in float32.
        level: "O1" for a model with float32 weights, "O2" for one whose weights `decorate` has
            converted, or "O0" to cast nothing. O1 and O2 cast alike unless `use_promote` is False.
        dtype: The half-precision dtype, float16 or bfloat16.
        use_promote: If it is False at O2, differentiable ops of the class "follow", such as `add`,
            run in `dtype` instead of promoting their inputs.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.ones([2, 2])
        >>> with gs.amp.auto_cast(dtype="bfloat16"):
        ...     product = x @ x
        ...     total = product.sum()
        >>> product.dtype.name, total.dtype.name
        ('bfloat16', 'float32')
    """

    def __init__(
        self,
        enable: bool = True,
        custom_white_list: Iterable[str] | None = None,
        custom_black_list: Iterable[str] | None = None,
        level: str = "O1",
        dtype: _C._DTypeLike = "float16",
        use_promote: bool = True,
    ) -> None:
        level = checked_level("auto_cast", level)
        low = _listed_ops("custom_white_list", custom_white_list)
        wide = _listed_ops("custom_black_list", custom_black_list)
        if both := sorted({name for _, name in low & wide}):
            raise ValueError(f"auto_cast: {both} are in both custom lists")
        classes = {op: op in low for op in low | wide}
        self._enabled = bool(enable) and level != "O0"
        try:
            mode = _C._make_auto_cast(self._enabled, dtype, use_promote or level != "O2", classes)
        except (TypeError, ValueError) as error:
            raise type(error)(f"auto_cast: {error}") from None
        super().__init__(mode)

    def _begin(self) -> _C._Mode | None:
        # With nothing to turn on or off, ops keep their full speed.
        return super()._begin() if self._enabled or _C._current_auto_cast() else None
