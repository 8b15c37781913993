"""The symbolic size of a dynamic axis, whose value is known only when a traced program runs."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from . import _C
from ._element_count import SizeMethod


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Size)


def _arithmetic(symbol: str, *, reflected: bool = False) -> Callable[[Size, Any], Any]:
    def apply(self: Size, other: Any) -> Any:
        if getattr(other, "shape", None) == () and not isinstance(other, _C.Tensor):
            other = other.item()  # One of NumPy's numbers.
        if not _is_number(other):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        return _C._calculate_size(left, symbol, right)

    return apply


def _comparison(symbol: str) -> Callable[[Size, Any], Any]:
    def apply(self: Size, other: Any) -> Any:
        return _C._compare_size(self, symbol, other) if _is_number(other) else NotImplemented

    return apply


def _on_value(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: function(self._read(), *others)


def _on_value_reflected(function: Callable[[Any, Any], Any]) -> Callable[[Size, Any], Any]:
    return lambda self, other: function(other, self._read())


@_C._provide
class Size(SizeMethod):
    """A symbolic size: what `shape` holds for a dynamic axis while a program is recorded.

    Arithmetic on it is recorded, and ops and indices take it as a number. A comparison, or a
    conversion such as `int(n)` or `range(n)`, adds a guard. It is not a subclass of `int`,
    because Python would then read its value without calling any method, and so without a guard.
    """

    __slots__ = ("_recorder", "_shape", "_slot", "_value")

    def __init__(self, value: int | float, slot: int, recorder: _C._Mode) -> None:
        self._value, self._slot, self._recorder = value, slot, recorder

    def _read(self) -> Any:
        _C._compare_size(self, "is", self._value)
        return self._value

    __add__, __radd__ = _arithmetic("+"), _arithmetic("+", reflected=True)
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", reflected=True)
    __mul__, __rmul__ = _arithmetic("*"), _arithmetic("*", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("/"), _arithmetic("/", reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic("//"), _arithmetic("//", reflected=True)
    __mod__, __rmod__ = _arithmetic("%"), _arithmetic("%", reflected=True)
    __pow__, __rpow__ = _arithmetic("**"), _arithmetic("**", reflected=True)

    __eq__, __ne__ = _comparison("=="), _comparison("!=")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")

    __int__, __float__, __index__ = _on_value(int), _on_value(float), _on_value(operator.index)
    __floor__, __ceil__ = _on_value(math.floor), _on_value(math.ceil)
    __trunc__, __round__ = _on_value(math.trunc), _on_value(round)
    __hash__, __format__, __str__ = _on_value(hash), _on_value(format), _on_value(str)
    __and__, __rand__ = _on_value(operator.and_), _on_value_reflected(operator.and_)
    __or__, __ror__ = _on_value(operator.or_), _on_value_reflected(operator.or_)
    __xor__, __rxor__ = _on_value(operator.xor), _on_value_reflected(operator.xor)
    __lshift__, __rlshift__ = _on_value(operator.lshift), _on_value_reflected(operator.lshift)
    __rshift__, __rrshift__ = _on_value(operator.rshift), _on_value_reflected(operator.rshift)

    def __neg__(self) -> Any:
        return _C._calculate_size(self, "*", -1)

    def __pos__(self) -> Size:
        return self

    def __abs__(self) -> Any:
        return self if _C._compare_size(self, ">=", 0) else -self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return _C._calculate_size(self, "//", other), _C._calculate_size(self, "%", other)

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return _C._calculate_size(other, "//", self), _C._calculate_size(other, "%", self)

    def __bool__(self) -> bool:
        return _C._compare_size(self, "!=", 0)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        return numpy.array(self._read(), dtype)

    def __copy__(self) -> Size:
        return self

    def __deepcopy__(self, memo: object) -> Size:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self._value), (self._read(),)

    def __repr__(self) -> str:
        return f"Size({self._value})"
