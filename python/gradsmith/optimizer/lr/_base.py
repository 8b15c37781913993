"""What all schedules share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._argument_checks import checked_flag, checked_int, checked_number, checked_real


class LRScheduler:
    """A learning rate that depends on `last_epoch`, the number of calls to `step`.

    A subclass defines `get_lr`, and sets what that needs before it calls this constructor.
    """

    last_epoch: float

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.base_lr = self.last_lr = checked_number(self, "learning_rate", learning_rate)
        self.last_epoch = checked_int(self, "last_epoch", last_epoch, least=-1)
        self.verbose = checked_flag(self, "verbose", verbose)
        self._start()

    def _start(self) -> None:
        self.step()

    def __call__(self) -> float:
        """The current learning rate."""
        return self.last_lr

    def get_lr(self) -> float:
        """Computes the rate at `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__}: a schedule must define get_lr()")

    def _epoch_after(self, epoch: float | None) -> float:
        if epoch is None:
            return self.last_epoch + 1
        checked_number(self, "epoch", epoch)
        return epoch

    def _announce(self) -> None:
        if self.verbose:
            print(f"{type(self).__name__}: learning rate {self.last_lr} at epoch {self.last_epoch}")

    def step(self, epoch: float | None = None) -> None:
        """Moves on by one epoch, or to the given one."""
        previous, self.last_epoch = self.last_epoch, self._epoch_after(epoch)
        try:
            self.last_lr = self.get_lr()
        except BaseException:
            self.last_epoch = previous
            raise
        self._announce()

    def state_keys(self) -> None:
        """Sets `keys`, the attributes in `state_dict`. A subclass may add to them."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """Where the schedule stands. Its settings are not included."""
        self.state_keys()
        return {key: getattr(self, key) for key in self.keys if hasattr(self, key)}

    def _checked_state(self, state: Mapping[str, Any], *others: str) -> dict[str, Any]:
        """Returns the state's values for `keys`.

        It raises if one of those or of `others` is missing.
        """
        caller = f"{type(self).__name__}.set_state_dict"
        if not isinstance(state, Mapping):
            raise TypeError(f"{caller}: takes a dict, got {type(state).__name__}")
        self.state_keys()
        keys = [*self.keys, *others]
        if missing := [key for key in keys if key not in state]:
            raise ValueError(f"{caller}: missing keys {missing}")
        for key in ("last_epoch", "last_lr"):
            if key in keys:
                checked_real(caller, key, state[key])
        if unexpected := [key for key in state if key not in keys]:
            raise ValueError(
                f"{caller}: the keys {unexpected} are those of another kind of schedule; build "
                "the one that was saved, or keep only the keys of this one's state_dict()"
            )
        return {key: state[key] for key in self.keys}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Restores a `state_dict`."""
        vars(self).update(self._checked_state(state_dict))

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The same as `set_state_dict`."""
        self.set_state_dict(state_dict)
