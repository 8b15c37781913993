"""The devices that can hold a tensor."""

from __future__ import annotations


class CPUPlace:
    """The host's memory."""

    def __repr__(self) -> str:
        return "Place(cpu)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CPUPlace)

    def __hash__(self) -> int:
        return hash(CPUPlace)

    def is_cpu_place(self) -> bool:
        return True


def from_text(text: str) -> CPUPlace:
    """The place with this name, or that prints like this."""
    if text not in ("cpu", "Place(cpu)"):
        raise ValueError(f"there is no place {text!r}: this build has only 'cpu'")
    return CPUPlace()
