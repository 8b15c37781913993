"""The names of the dtypes, and the sets of them that an op accepts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

INTEGERS = ("int8", "uint8", "int16", "int32", "int64")
FLOATS = ("float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64")
ALL_DTYPES: tuple[str, ...] = ("bool", *INTEGERS, *FLOATS)
DTYPE_GROUPS = {
    "all": ALL_DTYPES,
    "numbers": (*INTEGERS, *FLOATS),
    "integers": INTEGERS,
    "floats": FLOATS,
}


@dataclass(frozen=True)
class DTypes:
    """An entry's `dtypes` key: the dtypes that its inputs accept, and that of its result."""

    accepted: tuple[str, ...] = FLOATS
    result: str = ""  # "float", "bool" or "first", where the result is not the promoted dtype.
    by_input: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # For a fused op's result with a dtype of its own: that dtype, or the argument that gives it.
    by_result: Mapping[str, str] = field(default_factory=dict)

    @property
    def masks(self) -> frozenset[str]:
        """The inputs that are declared bool."""
        return frozenset(name for name, names in self.by_input.items() if names == ("bool",))

    @property
    def integer_inputs(self) -> frozenset[str]:
        """The inputs of a fused op that are integers of their own, and are not promoted."""
        return frozenset(self.by_input) - self.masks

    def of(self, name: str) -> tuple[str, ...]:
        return self.by_input.get(name, self.accepted)

    @property
    def computes_integers(self) -> bool:
        return self.result != "float" and any(name not in FLOATS for name in self.accepted)

    @property
    def computes_floats(self) -> bool:
        return self.result == "float" or any(name in FLOATS for name in self.accepted)
