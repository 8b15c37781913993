"""What all optimizers share."""

from __future__ import annotations

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, ClassVar

from .. import _C
from .._argument_checks import checked_flag, checked_number, checked_real
from .._C import Tensor
from .._hints import explain_attributes
from .._modes.auto_cast import auto_cast
from ..nn._clip import GradientClip
from . import _state
from ._groups import COMMON_CHECKS, Check, Group, Parameters, WeightDecay, read_groups
from ._precision import ExactGradient, MasterWeight, is_float8, is_narrow, wide_dtype
from ._rows import summed_by_row, update_rows
from ._slot import NO_VERSION, Slot
from .lr import LRScheduler


@explain_attributes
class Optimizer(ABC):
    """The base class of the optimizers, which has the methods that they share.

    Create one of its subclasses, such as `SGD` or `Adam`. A step clips the gradients, adds the
    weight decay term to them, and updates each parameter in place with one fused kernel. Unlike in
    PyTorch, the learning rate is the first argument, so pass `parameters` by keyword.

    A parameter group is a dict that has its tensors under "params". Its other keys, such as
    "weight_decay", "grad_clip" or "beta1", replace the optimizer's settings for those tensors. The
    exception is "learning_rate", which is a factor that multiplies the optimizer's rate, whereas
    PyTorch's "lr" replaces it.

    Args:
        learning_rate: A number that is at least 0, or a scheduler from `gs.optimizer.lr`.
        parameters: The leaf tensors to update, or a list of parameter groups. It is required,
            except in static mode, where `minimize` finds the parameters.
        weight_decay: A number `c` or `L2Decay(c)` adds `c * p` to the gradient, and `L1Decay(c)`
            adds `c * sign(p)`. None adds nothing.
        grad_clip: An `nn.ClipGradByValue`, `nn.ClipGradByNorm` or `nn.ClipGradByGlobalNorm` that
            clips the gradients before weight decay is added, or None.
        name: Has no effect. It is accepted for compatibility with Paddle.
        multi_precision: Whether to keep a float32 master weight for each low-precision parameter,
            so that small updates add up instead of being rounded away.
        **settings: The settings of a subclass's update rule, such as `beta1`.

    Examples:
        >>> import gradsmith as gs
        >>> a = gs.to_tensor(1.0, stop_gradient=False)
        >>> b = gs.to_tensor(1.0, stop_gradient=False)
        >>> groups = [{"params": [a]}, {"params": [b], "learning_rate": 0.5}]
        >>> optimizer = gs.optimizer.SGD(0.5, parameters=groups)
        >>> (a + b).backward()
        >>> optimizer.step()
        >>> a.item(), b.item()  # The learning rate of b is 0.5 * 0.5.
        (0.5, 0.75)
    """

    # The settings that a group may have.
    _CHECKS: ClassVar[dict[str, Check]] = COMMON_CHECKS
    # Those that go into `slot.constants`.
    _CONSTANTS: ClassVar[tuple[str, ...]] = ()
    # Whether `weight_decay` is a penalty in the gradient.
    _PENALIZES: ClassVar[bool] = True
    # Whether a gradient of zero leaves an element and its state as they are.
    _IGNORES_ZEROS: ClassVar[bool] = False
    # `static` supplies this method, which adds the backward pass and the step to a program.
    _minimize_in_static_mode: ClassVar[Callable[..., list[tuple[Tensor, Tensor]]]]
    # In static mode: the group that `minimize` fills if no parameters were given, and while that
    # records a step, the Size that stands for the learning rate.
    _open_group: Group | None = None
    _recorded_rate: Any = None
    # The constructor's rate is a setting, and one from `set_lr` is state.
    _rate_was_set = False
    # How many errors of GPU kernels had been raised when the counts of steps were last put right.
    _faults_seen = 0

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        parameters: Parameters = None,
        weight_decay: WeightDecay = None,
        grad_clip: GradientClip | None = None,
        name: str | None = None,
        *,
        multi_precision: bool = False,
        **settings: object,
    ) -> None:
        if not isinstance(learning_rate, LRScheduler):
            learning_rate = checked_number(self, "learning_rate", learning_rate)
        self._learning_rate = learning_rate
        self._multi_precision = checked_flag(self, "multi_precision", multi_precision)
        given = {"weight_decay": weight_decay, "grad_clip": grad_clip, **settings}
        self._slots: list[Slot] = []
        # The groups that share a clip are clipped together.
        clips: dict[int, tuple[GradientClip, list[Slot]]] = {}
        is_open = parameters is None and _C._recording_style() == "declare"
        for group in read_groups(self, parameters, given, self._CHECKS, may_be_empty=is_open):
            self._open_group = group if is_open else None
            # A comprehension would shift the `stacklevel` of a warning, in Python 3.11 only.
            slots = []
            for parameter in group.parameters:
                slots.append(self._add_slot(parameter, group))
            if (clip := group.settings["grad_clip"]) is not None:
                clips.setdefault(id(clip), (clip, []))[1].extend(slots)
        self._clips = list(clips.values())
        self._parameters = [slot.parameter for slot in self._slots]
        # By the parameter's position. A GradScaler supplies them.
        self._exact_gradients: dict[int, ExactGradient] = {}

    def __setattr__(self, name: str, value: object) -> None:
        # Paddle's optimizers read their settings from such attributes at each step.
        setting = "weight_decay" if name == "regularization" else name[1:]
        if setting in self._CHECKS and setting != "learning_rate":
            raise AttributeError(
                f"{type(self).__name__}: setting '{name}' would have no effect; make an optimizer "
                f"with another '{setting}', and give it this one's state_dict()"
            )
        super().__setattr__(name, value)

    @property
    def _parameter_list(self) -> tuple[Tensor, ...]:
        """The parameters, under the name that Paddle's scripts read."""
        return tuple(self._parameters)

    def _add_slot(self, parameter: Tensor, group: Group) -> Slot:
        slot = Slot(len(self._slots), parameter, group.settings)
        slot.constants = tuple(group.settings[key] for key in self._CONSTANTS)
        if self._PENALIZES:
            slot.default_decay = group.settings["weight_decay"]
            slot.set_decay(slot.default_decay)
        slot.read_attributes(self)
        own = slot.scale, slot.l1, slot.l2
        # A rate of 0 holds a parameter still in any group.
        if "learning_rate" in group.own and slot.scale != 0:
            slot.scale = group.settings["learning_rate"]
        if "weight_decay" in group.own and self._PENALIZES:
            slot.set_decay(slot.default_decay)
        if own[0] not in (1, slot.scale) or own[1:] != (slot.l1, slot.l2):
            warnings.warn(
                f"{type(self).__name__}: the 'learning_rate' and 'weight_decay' that a group "
                "sets replace those of its parameters' own ParamAttr",
                stacklevel=5 + (type(self)._add_slot is not Optimizer._add_slot),
            )
        self._slots.append(slot)
        return slot

    def _add_parameters(self, parameters: list[Tensor]) -> None:
        assert self._open_group is not None
        slots = [self._add_slot(parameter, self._open_group) for parameter in parameters]
        self._parameters += parameters
        for _, members in self._clips:
            members += slots

    def _initial_state(self, slot: Slot) -> dict[str, float]:
        """Paddle's name for each tensor of `slot.state`, and the value that fills it at first."""
        return {}

    def _counters(self, slot: Slot) -> dict[str, Tensor]:
        """The tensors that stand for `slot.steps` in `state_dict`, if the rule depends on it."""
        return {}

    def _steps_of(self, slot: Slot, counters: Mapping[str, Tensor]) -> int:
        """Returns the number of steps that some of the tensors of `_counters` imply."""
        return slot.steps

    @abstractmethod
    def _update(self, slot: Slot, target: Tensor, gradient: Tensor, rate: float) -> None:
        """Applies the rule with one write to `target`, the parameter or its float32 values."""

    def _update_slow_path(self, slot: Slot, gradient: Tensor, rate: float) -> None:
        parameter = target = slot.parameter
        slot.ensure_state(self._initial_state(slot))
        if master := self._master_of(slot):
            master.follow(parameter)
            target = master.values
        elif is_float8(parameter):
            target = parameter.astype("float32")
        if is_float8(gradient):
            gradient = gradient.astype("float32")
        if slot.l1:
            with auto_cast(enable=False):
                gradient = target.astype(wide_dtype(target)).sign().scale_(slot.l1).add_(gradient)
        is_lazy = slot.settings.get("lazy_mode") and target.ndim == 2
        if is_lazy:
            update_rows(slot, target, None, gradient, partial(self._update, slot, rate=rate))
        else:
            self._update(slot, target, gradient, rate)
        if master:
            master.store(parameter)
        elif target is not parameter:
            parameter.copy_(target)
        # A step on an empty tensor does not count as a write.
        plain = target is parameter and not slot.l1 and not is_lazy and parameter.numel()
        slot.version = parameter.inplace_version if plain else NO_VERSION

    def _update_all(self, slots: list[Slot], rate: float) -> None:
        """Updates the parameters from their own `grad`, with no clipping."""
        for slot in slots:
            parameter = slot.parameter
            if (sparse := _C._sparse_grad(parameter)) and self._takes_sparse(slot):
                slot.ensure_state(self._initial_state(slot))
                update = partial(self._update, slot, rate=rate * slot.scale)
                update_rows(slot, parameter, *summed_by_row(*sparse), update)
                continue
            if parameter.stop_gradient or (gradient := parameter.grad) is None:
                continue
            if parameter.inplace_version == slot.version:
                self._update(slot, parameter, gradient, rate * slot.scale)
                slot.version += 1
            else:
                self._update_slow_path(slot, gradient, rate * slot.scale)

    def _takes_sparse(self, slot: Slot) -> bool:
        """Whether the step would leave alone the rows that a sparse gradient lacks."""
        if slot.parameter.stop_gradient or slot.l1 or _C._recording_style():
            return False
        return bool(slot.settings.get("lazy_mode")) or (self._IGNORES_ZEROS and not slot.l2)

    def _keeps_master(self, slot: Slot) -> bool:
        return self._multi_precision and is_narrow(slot.parameter)

    def _master_of(self, slot: Slot) -> MasterWeight | None:
        if not self._keeps_master(slot):
            slot.master = None
        elif slot.master is None or slot.master.values.shape != slot.parameter.shape:
            slot.master = MasterWeight(slot.parameter, slot.parameter)
        return slot.master

    def _use_masters(self, enabled: bool, originals: Mapping[int, Tensor]) -> None:
        """Turns master weights on or off.

        `originals` has the unrounded values by parameter `id`.
        """
        self._multi_precision = enabled
        for slot in self._slots:
            slot.version = NO_VERSION
            if not enabled:
                slot.master = None
            elif id(slot.parameter) in originals:
                slot.master = MasterWeight(slot.parameter, originals[id(slot.parameter)])

    def _effective_gradients(self, slots: list[Slot]) -> dict[Slot, Tensor]:
        """Returns the gradients to step with: unrounded if a scaler kept them, and clipped."""
        gradients: dict[Slot, Tensor] = {}
        for slot in slots:
            if not slot.parameter.stop_gradient and (held := slot.parameter.grad) is not None:
                exact = self._exact_gradients.get(slot.index)
                gradients[slot] = exact.values if exact and exact.matches(held) else held
        for clip, members in self._clips:
            chosen = [slot for slot in members if slot in gradients]
            # Clipped in its own dtype, a narrow gradient could round to zero.
            wide = [gradients[slot].to(wide_dtype(slot.parameter)) for slot in chosen]
            versions = [each.inplace_version for each in wide]
            pairs = clip(zip([slot.parameter for slot in chosen], wide, strict=True))
            for slot, before, version, pair in zip(chosen, wide, versions, pairs, strict=True):
                gradients[slot] = pair[1]
                held = slot.parameter.grad
                # A clip that works in place shows in `grad`, whatever its dtype.
                if held is not None and held is not before and before.inplace_version != version:
                    held.copy_(before)
        return gradients

    def _refresh_settings(self, slot: Slot) -> None:
        if not slot.parameter.is_leaf:
            raise RuntimeError(
                f"{type(self).__name__}: parameter {slot.index} gets no gradient, because an "
                "in-place op gave it a history while it was frozen; use set_value() for that"
            )
        slot.read_attributes(self)

    def _rate_to_record(self) -> Any:
        if self._recorded_rate is not None:
            return self._recorded_rate
        _C._give_up("an optimizer's step, other than by minimize() in static mode")
        return self.get_lr()

    def _uncount_skipped_steps(self) -> None:
        """Corrects the step counts for updates that a GPU skipped while an error was pending."""
        self._faults_seen = _C._raised_gpu_faults()
        for slot in self._slots:
            if slot.state and (skipped := _C._take_skipped_updates(slot.state[-1])):
                slot.sync_step_count()
                slot.steps = max(slot.steps - skipped, 0)
                if slot.counters:
                    self._counters(slot)

    def _step(self, slots: list[Slot]) -> None:
        if _C._raised_gpu_faults() != self._faults_seen and not _C._recording_style():
            self._uncount_skipped_steps()
        for slot in slots:
            holder = slot.holder
            if not (
                holder.regularizer is slot.regularizer
                and holder.optimize_attr == slot.optimize_attr
                and slot.parameter.is_leaf
            ):
                self._refresh_settings(slot)
        rate = self._learning_rate
        if _C._recording_style():
            rate = self._rate_to_record()
        elif not isinstance(rate, float):
            rate = self.get_lr()
        # These two are `no_grad` and `multi_tensor_scope`, without the cost of a `with` block.
        recording = _C._swap_grad_mode(False)
        _C._begin_multi_tensor_scope()
        try:
            if not (self._clips or self._exact_gradients):
                self._update_all(slots, rate)
                return
            for slot, gradient in self._effective_gradients(slots).items():
                if slot.parameter.inplace_version == slot.version:
                    self._update(slot, slot.parameter, gradient, rate * slot.scale)
                    slot.version += 1
                else:
                    self._update_slow_path(slot, gradient, rate * slot.scale)
        finally:
            _C._swap_grad_mode(recording)
            _C._end_multi_tensor_scope()

    def step(self) -> None:
        """Updates each trainable parameter whose `grad` is not None, in place.

        It does not clear the gradients, and does not advance a learning rate scheduler.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.SGD(0.25, parameters=[p])
            >>> (p * p).sum().backward()
            >>> optimizer.step()
            >>> p.tolist()
            [0.5, 1.0]
        """
        self._step(self._slots)

    def minimize(
        self,
        loss: Tensor,
        startup_program: object = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Iterable[Tensor] | None = None,
    ) -> tuple[list[object], list[tuple[Tensor, Tensor]]]:
        """Takes a step, for all of the parameters or for some of them.

        As in Paddle, you must call `loss.backward()` first. In static mode, it instead adds the
        backward pass and the step to the main program.

        Args:
            loss: The tensor to minimize. Only static mode uses it.
            startup_program: The startup program in static mode. It must be None in eager mode.
            parameters: The parameters to update, by default all of the optimizer's.
            no_grad_set: In static mode, parameters to leave unchanged. It must be None in eager
                mode.

        Returns:
            An empty list, where Paddle returns the ops that it added, and a list of the
            `(parameter, gradient)` pairs that the step used.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.SGD(0.25, parameters=[p])
            >>> loss = (p * p).sum()
            >>> loss.backward()
            >>> _, pairs = optimizer.minimize(loss)
            >>> [(parameter.tolist(), gradient.tolist()) for parameter, gradient in pairs]
            [([0.5, 1.0], [2.0, 4.0])]
        """
        if not isinstance(loss, Tensor):
            raise TypeError(f"minimize: 'loss' must be a tensor, got {type(loss).__name__}")
        if _C._recording_style() == "declare":
            return [], self._minimize_in_static_mode(loss, startup_program, parameters, no_grad_set)
        if startup_program is not None or no_grad_set is not None:
            raise ValueError(
                "minimize: 'startup_program' and 'no_grad_set' must be None in eager mode"
            )
        slots = self._slots
        if parameters is not None and (wanted := {id(each): each for each in parameters}):
            slots = [slot for slot in slots if id(slot.parameter) in wanted]
            if len(slots) != len(wanted):
                raise ValueError("minimize: 'parameters' has one that is not this optimizer's")
        self._step(slots)
        trained = [slot.parameter for slot in slots if not slot.parameter.stop_gradient]
        return [], [(each, gradient) for each in trained if (gradient := each.grad) is not None]

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Resets the gradients of all parameters, which backward passes would otherwise add to.

        Args:
            set_to_zero: Whether an existing gradient becomes zeros, instead of None. `step` skips a
                parameter whose gradient is None, whereas momentum and weight decay still change one
                whose gradient is zeros.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.SGD(0.25, parameters=[p])
            >>> p.sum().backward()
            >>> optimizer.clear_grad()
            >>> p.grad.tolist()
            [0.0, 0.0]
        """
        for parameter in self._parameters:
            parameter.clear_grad(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Resets the gradients of all parameters as PyTorch does, by default to None.

        `clear_grad` does the same, but resets them to zeros by default.

        Args:
            set_to_none: Whether an existing gradient becomes None, instead of zeros. `step` skips a
                parameter whose gradient is None.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.SGD(0.25, parameters=[p])
            >>> p.sum().backward()
            >>> optimizer.zero_grad()
            >>> print(p.grad)
            None
        """
        self.clear_grad(not set_to_none)

    def get_lr(self) -> float:
        """Returns the current learning rate, which comes from the scheduler if there is one.

        Returns:
            The rate as a float, before the factor of a group or a parameter multiplies it.
        """
        if isinstance(self._learning_rate, float):
            return self._learning_rate
        rate = checked_real(self._learning_rate, "last_lr", self._learning_rate())
        if math.isinf(rate):
            raise ValueError(f"{type(self._learning_rate).__name__}: the learning rate is {rate}")
        return rate

    def set_lr(self, value: float) -> None:
        """Sets the learning rate. It raises RuntimeError if the optimizer has a scheduler.

        Args:
            value: The new rate, at least 0. `state_dict` includes it.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.SGD(0.5, parameters=[p])
            >>> optimizer.set_lr(optimizer.get_lr() / 10)
            >>> optimizer.get_lr()
            0.05
        """
        rate = checked_number(self, "learning_rate", value)
        if isinstance(self._learning_rate, LRScheduler):
            schedule = type(self._learning_rate).__name__
            raise RuntimeError(f"set_lr: this optimizer takes its rate from a {schedule}")
        self._learning_rate, self._rate_was_set = rate, True

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Makes the optimizer take its learning rate from a scheduler.

        Args:
            scheduler: A scheduler from `gs.optimizer.lr`. You call its `step` yourself.
        """
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(
                f"set_lr_scheduler: takes an LRScheduler, got {type(scheduler).__name__}"
            )
        self._learning_rate = scheduler

    def state_dict(self) -> dict[str, Any]:
        """Returns the state that is needed to resume training, such as Adam's running means.

        Unlike PyTorch's, it does not include the constructor's arguments.

        Returns:
            A dict of the optimizer's own tensors, not copies, under Paddle's keys, such as
            "linear_0.w_0_moment1_0". It also has the names of the parameters, and the scheduler's
            state or a rate from `set_lr`.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> optimizer = gs.optimizer.Momentum(0.1, parameters=[p])
            >>> (p * p).sum().backward()
            >>> optimizer.step()
            >>> optimizer.state_dict()["param_0_velocity_0"].tolist()
            [2.0, 4.0]
        """
        self._uncount_skipped_steps()
        return _state.gather(self)

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """Restores the state from a `state_dict`. It checks all of it before it copies anything.

        It raises ValueError if no key matches, or if it cannot tell which parameter a saved tensor
        belongs to.

        Args:
            state_dict: What `state_dict` returned, with tensors or NumPy arrays.

        Returns:
            The list of missing keys and the list of unexpected keys. It warns if there are any.

        Examples:
            >>> import gradsmith as gs
            >>> p = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> old = gs.optimizer.Adam(0.1, parameters=[p])
            >>> old.set_lr(0.01)
            >>> new = gs.optimizer.Adam(0.1, parameters=[p])
            >>> new.set_state_dict(old.state_dict())
            ([], [])
            >>> new.get_lr()
            0.01
        """
        self._uncount_skipped_steps()
        return _state.load(self, state_dict)

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """The same as `set_state_dict`, under PyTorch's name."""
        return self.set_state_dict(state_dict)
