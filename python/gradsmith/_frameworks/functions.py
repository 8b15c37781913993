"""What the functions of both frameworks share: their signatures, argument checks and pickles."""

from __future__ import annotations

import functools
import numbers
import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .calls import Binary, Framework, Kernel
from .entries import Argument, Entry

# By the package that defines a tensor's class: what it is called, and its name for `load_ops`.
_FRAMEWORKS = {
    "gradsmith": ("a gradsmith tensor", "gradsmith"),
    "torch": ("a PyTorch tensor", "torch"),
    "jax": ("a JAX array", "jax"),
    "jaxlib": ("a JAX array", "jax"),
}
_EXPECTED = {
    "Tensor": "a tensor or a number",
    "Scalar": "a number",
    "float": "a number",
    "int": "an int",
    "bool": "a bool",
    "str": "a str",
    "int[]": "an int or a list of ints",
    "float[]": "a number or a list of numbers",
    "DType": "a dtype",
}


def _int(value: Any) -> int:
    if isinstance(value, bool) or hasattr(value, "__dlpack__"):
        raise TypeError
    if not -(2**63) <= (number := operator.index(value)) < 2**63:
        raise OverflowError
    return number


def _number(value: Any) -> bool | int | float:
    if type(value).__name__ in ("bool", "bool_", "SymBool"):
        return bool(value)
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return float(value)
    return float(value) if type(value).__name__ == "SymFloat" else _int(value)


def _exactly(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range) else [value]


CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "Tensor": lambda value: value if type(value).__name__.startswith("Sym") else _number(value),
    "Scalar": _number,
    "float": lambda value: value if type(value) is float else float(_number(value)),
    "int": _int,
    "bool": lambda value: _exactly(bool, _number(value)),
    "str": lambda value: _exactly(str, value),
    "int[]": lambda value: tuple(map(_int, _listed(value))),
    "float[]": lambda value: [float(_number(each)) for each in _listed(value)],
}


class Function:
    """An op or its in-place variant, as the user calls it.

    `bind` is the generated function. It has the op's name, signature and docstring, and returns
    the arguments as a list.
    """

    __name__: str

    def __init__(self, kernel: Kernel, bind: Callable[..., list[Any]]) -> None:
        self._kernel, self._entry, self._bind = kernel, kernel.entry, bind
        self._targets = kernel.entry.targets if bind.__name__ != kernel.entry.name else ()
        functools.update_wrapper(self, bind)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<op {self.__name__} for {self._kernel.binary.framework.name}>"

    def __reduce__(self) -> Any:
        module = sys.modules[self.__module__]
        # The module of `load_ops` cannot be imported, and has a way of its own to be pickled.
        return (
            (getattr, (module, self.__name__)) if hasattr(module, "__origin__") else self.__name__
        )

    def _respelled(self, keywords: dict[str, Any]) -> dict[str, Any]:
        renamed = {self._entry.keywords.get(key, key): value for key, value in keywords.items()}
        if len(renamed) < len(keywords):
            raise TypeError(f"{self.__name__}: got one argument under two of {', '.join(keywords)}")
        return renamed

    def _dtype(self, value: Any) -> Any:
        """The framework's dtype for a value, or None."""
        raise NotImplementedError

    def _convert(self, values: list[Any]) -> None:
        """Checks the arguments, and gives each that is no tensor the type that a `Call` takes."""
        tensor, has_tensor = self._kernel.tensor, False
        for position, argument in enumerate(self._entry.arguments):
            value = values[position]
            if argument.type == "Tensor" and isinstance(value, tensor):
                has_tensor = True
            elif value is not None or not argument.is_optional:
                values[position] = self._converted(argument, value, position in self._targets)
        if not has_tensor:
            raise TypeError(f"{self.__name__}: at least one argument must be a tensor")

    def _converted(self, argument: Argument, value: Any, is_target: bool) -> Any:
        try:
            if argument.type == "DType":
                if (dtype := self._dtype(value)) in self._kernel.binary.codes:
                    return dtype
            elif not is_target and not isinstance(value, self._kernel.tensor):
                return CONVERSIONS[argument.type](value)
        except OverflowError:
            raise ValueError(f"{self.__name__}: '{argument.name}' does not fit in int64") from None
        except TypeError:
            pass
        expected = "a tensor, as it is written to" if is_target else _EXPECTED[argument.type]
        got = self._described(argument, value)
        raise TypeError(f"{self.__name__}: '{argument.name}' must be {expected}, got {got}")

    def _described(self, argument: Argument, value: Any) -> str:
        """Says what a refused value is, with a remedy if there is one."""
        own = self._kernel.binary.framework.name
        packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
        owner = next((_FRAMEWORKS[each] for each in packages if each in _FRAMEWORKS), None)
        if owner is None or not hasattr(value, "shape"):
            is_short = value is None or isinstance(value, numbers.Real | str)
            return repr(value) if is_short else type(value).__name__
        kind, framework = owner
        if framework != own:
            cause = f'{kind}, and these ops are for framework="{own}"'
            return f'{cause}; for such tensors, pass framework="{framework}" to load_ops'
        static = "make it static, as with static_argnames" if own == "jax" else "call item()"
        return f"{kind}; declare it a Tensor in the op's entry, or {static}"


class BaseOps:
    """The ops of one generated module, which makes an adapter's `Ops` with these arguments."""

    framework: Framework

    def __init__(
        self,
        module_file: str,
        label: str,
        namespace: str,
        dtype_codes: Mapping[str, int],
        entries: Sequence[Mapping[str, Any]],
    ) -> None:
        path = Path(module_file).absolute().with_name(f"{label}_host.so")
        self.binary, self.namespace = Binary(path, label, dtype_codes, self.framework), namespace
        self._kernels = {each["name"]: self._kernel(Entry.of(each)) for each in entries}

    def function(self, op: str) -> Callable[[Callable[..., list[Any]]], Callable[..., Any]]:
        """The decorator of a generated function."""
        return functools.partial(self._function, self._kernels[op])

    def _kernel(self, entry: Entry) -> Kernel:
        return Kernel(self.binary, entry)

    def _function(self, kernel: Any, bind: Callable[..., list[Any]]) -> Function:
        raise NotImplementedError
