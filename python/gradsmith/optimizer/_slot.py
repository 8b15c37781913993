"""What an optimizer keeps for one parameter."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import _C
from .._argument_checks import checked_number
from .._C import Tensor
from ..regularizer import L1Decay, L2Decay
from ._groups import checked_decay
from ._precision import MasterWeight, wide_dtype

# No tensor has this version.
NO_VERSION = -1


class _Optional:
    """The attributes of a plain tensor, with None for those that it lacks."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    @property
    def optimize_attr(self) -> Any:
        return getattr(self._tensor, "optimize_attr", None)

    @property
    def regularizer(self) -> Any:
        return getattr(self._tensor, "regularizer", None)


class Slot:
    """A parameter, its settings and its state."""

    def __init__(self, index: int, parameter: Tensor, settings: dict[str, Any]) -> None:
        self.index = index
        self.parameter = parameter
        self.settings = settings
        self.constants: tuple[Any, ...] = ()  # Those of the settings that the kernel takes.
        self.scale = 1.0  # Of the learning rate.
        self.l1 = self.l2 = 0.0
        self.default_decay: L1Decay | L2Decay | None = None
        # Where a step finds the parameter's own settings. `getattr` with a default would show in
        # the time of a small model.
        described = hasattr(parameter, "regularizer") and hasattr(parameter, "optimize_attr")
        self.holder: Any = parameter if described else _Optional(parameter)
        # The parameter's attributes as last read, by which a step sees that they have changed.
        self.optimize_attr: object = None
        self.regularizer: object = None
        self.state: list[Tensor] = []
        self.steps = 0
        self.counters: dict[str, Tensor] = {}
        self.counted = (
            NO_VERSION  # The version of `counters["step"]` when it was last set from here.
        )
        self.master: MasterWeight | None = None
        # While the parameter has this version, its state is up to date and a step is one kernel.
        self.version = NO_VERSION

    def set_decay(self, decay: L1Decay | L2Decay | None) -> None:
        self.l1 = decay._coeff if isinstance(decay, L1Decay) else 0.0
        self.l2 = decay._coeff if isinstance(decay, L2Decay) else 0.0
        self.version = NO_VERSION

    def read_attributes(self, owner: object) -> None:
        """Reads the parameter's own learning rate and regularizer again, if they have changed."""
        attributes = self.holder.optimize_attr
        if attributes != self.optimize_attr:
            scale = (attributes or {}).get("learning_rate", 1.0)
            self.scale = checked_number(owner, "optimize_attr[learning_rate]", scale)
            self.optimize_attr = None if attributes is None else dict(attributes)
        regularizer = self.holder.regularizer
        if regularizer is not self.regularizer:
            self.set_decay(checked_decay(owner, "regularizer", regularizer) or self.default_decay)
            self.regularizer = regularizer

    def sync_step_count(self) -> None:
        """Updates `steps` if a program or an in-place load has written to the step tensor."""
        if self.counters and (version := self.counters["step"].inplace_version) != self.counted:
            self.steps, self.counted = max(self.counters["step"].item(), 0), version

    def ensure_state(self, initial: Mapping[str, float]) -> None:
        """Makes the state tensors, or converts them to the parameter's dtype and device.

        A change of the parameter's shape resets them.

        Narrow floats keep their state in float32, where squares do not vanish.
        """
        parameter, dtype = self.parameter, wide_dtype(self.parameter)
        if not self.state or self.state[0].shape != parameter.shape:
            self.state = [_C.full_like(parameter, value, dtype) for value in initial.values()]
            self.steps = 0
        elif self.state[0].dtype != dtype or self.state[0].place != parameter.place:
            self.state = [each.to(parameter.place, dtype) for each in self.state]
