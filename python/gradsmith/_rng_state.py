"""The state of the random numbers, as plain values that `save` stores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from . import _C, _place

_FIELDS = ("seed", "position")


def get_rng_state(device: _place.Place | str | None = None) -> list[dict[str, int]]:
    """Where the stream of random numbers stands. All devices draw from that one stream."""
    if device is not None:
        _place.device_of("get_rng_state", device)
    return [dict(zip(_FIELDS, _C._get_random_position(), strict=True))]


def set_rng_state(
    state_list: Sequence[Mapping[str, int]], device: _place.Place | str | None = None
) -> None:
    """Goes back to a result of `get_rng_state`, so that the numbers which followed it repeat."""
    if device is not None:
        _place.device_of("set_rng_state", device)
    match state_list:
        case [{"seed": int(seed), "position": int(position)}]:
            if not (0 <= seed < 2**64 and 0 <= position < 2**64):
                raise ValueError("set_rng_state: the seed and position must be in [0, 2**64)")
            if _C._recording_style() != "declare":
                _C._give_up("set_rng_state()")
            _C._set_random_position(seed, position)
        case _:
            raise TypeError(
                f"set_rng_state: takes a result of get_rng_state, got {state_list!r:.80}"
            )
