"""What all schedules share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._argument_checks import checked_flag, checked_int, checked_number, checked_real
from ..._hints import explain_attributes, explain_constructor


@explain_attributes
@explain_constructor
class LRScheduler:
    """The base class of the learning rate schedulers.

    Pass a scheduler to an optimizer as its `learning_rate`. The rate changes only when you call
    `step`, and calling the scheduler itself returns the current rate.

    To write your own, subclass it and define `get_lr`. There, `self.base_lr` is `learning_rate`,
    and `self.last_epoch` is `t`, the number of calls of `step`. This constructor calls `get_lr`, so
    a subclass must set its own attributes before it calls the constructor.

    Args:
        learning_rate: The initial learning rate, at least 0.
        last_epoch: The scheduler starts at `t = last_epoch + 1`, so -1 starts from the beginning.
        verbose: Whether to print the learning rate at each step.

    Examples:
        >>> from gradsmith.optimizer import lr
        >>> class Harmonic(lr.LRScheduler):
        ...     def get_lr(self):
        ...         return self.base_lr / (self.last_epoch + 1)
        >>> scheduler = Harmonic(0.6)
        >>> rates = []
        >>> for _ in range(6):
        ...     rates.append(round(scheduler(), 4))
        ...     scheduler.step()
        >>> rates
        [0.6, 0.3, 0.2, 0.15, 0.12, 0.1]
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
        """Returns the current learning rate, which is also the attribute `last_lr`."""
        return self.last_lr

    def get_lr(self) -> float:
        """Computes the learning rate for `last_epoch`. A subclass defines it, and `step` calls it.

        Returns:
            The rate as a float.
        """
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
        """Advances the scheduler by one step, and computes the new learning rate.

        Args:
            epoch: The step to jump to instead, at least 0.

        Examples:
            >>> import gradsmith as gs
            >>> model = gs.nn.Linear(2, 1)
            >>> scheduler = gs.optimizer.lr.ExponentialDecay(0.1, gamma=0.5)
            >>> optimizer = gs.optimizer.SGD(scheduler, parameters=model.parameters())
            >>> scheduler.step()
            >>> optimizer.get_lr()
            0.05
            >>> scheduler.step(3)
            >>> optimizer.get_lr()
            0.0125
        """
        previous, self.last_epoch = self.last_epoch, self._epoch_after(epoch)
        try:
            self.last_lr = self.get_lr()
        except BaseException:
            self.last_epoch = previous
            raise
        self._announce()

    def state_keys(self) -> None:
        """Sets `self.keys` to the names of the attributes that `state_dict` saves.

        A subclass with more state overrides it, calls it, and adds to that list.
        """
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """Returns the scheduler's position. An optimizer's `state_dict` includes it.

        Returns:
            A dict with "last_epoch", "last_lr" and any further state of a subclass. It does not
            include the constructor's arguments.

        Examples:
            >>> from gradsmith.optimizer import lr
            >>> scheduler = lr.ExponentialDecay(0.1, gamma=0.5)
            >>> scheduler.step()
            >>> scheduler.state_dict()
            {'last_epoch': 1, 'last_lr': 0.05}
        """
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
        """Restores the scheduler's position.

        Args:
            state_dict: What `state_dict` returned for a scheduler of the same kind. Missing or
                unexpected keys raise ValueError.
        """
        vars(self).update(self._checked_state(state_dict))

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The same as `set_state_dict`."""
        self.set_state_dict(state_dict)
