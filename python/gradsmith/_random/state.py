"""The state of the random numbers, as plain values that `save` stores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _C, _place
from . import sampler_epochs
from .sampler_epochs import SamplerKey, SavedEpoch

_FIELDS = ("seed", "position")
_EPOCHS = "sampler_epochs"


def get_rng_state(device: _place.Place | str | None = None) -> list[dict[str, Any]]:
    """Returns the state of the random number generator, so that you can save it with a checkpoint.

    The state also has the epoch of each `DistributedBatchSampler` that shuffles. It does not cover
    the generators of NumPy and `random`.

    Args:
        device: A place or its name. It does not change the result, because unlike in PyTorch all
            devices draw from one generator.

    Returns:
        A list with one dict of plain values, which `save` can store and `set_rng_state` takes.

    Examples:
        >>> import gradsmith as gs
        >>> state = gs.get_rng_state()
        >>> first = gs.rand([3])
        >>> gs.set_rng_state(state)
        >>> gs.rand([3]).tolist() == first.tolist()
        True
    """
    if device is not None:
        _place.device_of("get_rng_state", device)
    state: dict[str, Any] = dict(zip(_FIELDS, _C._get_random_position(), strict=True))
    if epochs := sampler_epochs.current():
        state[_EPOCHS] = [[*key, *each] for key in sorted(epochs) for each in epochs[key]]
    return [state]


def _checked_epochs(rows: object) -> dict[SamplerKey, list[SavedEpoch]]:
    epochs: dict[SamplerKey, list[SavedEpoch]] = {}
    for row in rows if isinstance(rows, list) else [None]:
        match row:
            case [int(samples), int(batch_size), int(position), int(epoch)] if epoch >= 0:
                epochs.setdefault(SamplerKey(samples, batch_size), []).append(
                    SavedEpoch(position, epoch)
                )
            case _:
                raise TypeError(
                    f"set_rng_state: {_EPOCHS!r} must be as get_rng_state gave it, got {rows!r:.80}"
                )
    return epochs


def set_rng_state(
    state_list: Sequence[Mapping[str, Any]], device: _place.Place | str | None = None
) -> None:
    """Restores the random number generator, so that it repeats the numbers that followed a state.

    To resume training, call it after you have built the model, because initializers draw numbers.

    Args:
        state_list: A result of `get_rng_state`, from this process or another.
        device: A place or its name. It changes nothing, because all devices share one generator.

    Examples:
        >>> import gradsmith as gs
        >>> state = gs.get_rng_state()
        >>> order = gs.randperm(5)
        >>> gs.set_rng_state(state)
        >>> gs.randperm(5).tolist() == order.tolist()
        True
    """
    if device is not None:
        _place.device_of("set_rng_state", device)
    match state_list:
        case [{"seed": int(seed), "position": int(position)}]:
            if not (0 <= seed < 2**64 and 0 <= position < 2**64):
                raise ValueError("set_rng_state: the seed and position must be in [0, 2**64)")
            epochs = _checked_epochs(state_list[0].get(_EPOCHS, []))
            if _C._recording_style() != "declare":
                _C._give_up("set_rng_state()")
            _C._set_random_position(seed, position)
            sampler_epochs.restore(epochs)
        case _:
            raise TypeError(
                f"set_rng_state: takes a result of get_rng_state, got {state_list!r:.80}"
            )
