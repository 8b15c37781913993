"""Limited-memory BFGS (Liu and Nocedal, 1989)."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn, SupportsFloat, TypeVar

from .. import _C
from .._argument_checks import checked_choice, checked_function, checked_int, checked_number
from .._C import Tensor
from .._hints import explain_constructor
from .._modes.auto_cast import auto_cast
from ..autograd import enable_grad, no_grad
from ..nn._state_dict.keys import refuse_unmatched, warn_of_keys
from ._base import Optimizer
from ._groups import Parameters
from ._line_search import Trial, strong_wolfe
from ._names import NAMES, own_names, stored_names
from ._slot import Slot
from ._state import load_rate, rate_keys, rate_state

Loss = TypeVar("Loss", bound=SupportsFloat)

# In the history: the positions of the parameters that its vectors are made of.
_TRAINED = "trained_parameters"


@contextmanager
def _no_grad_or_auto_cast() -> Iterator[None]:
    """Turns off gradients and `auto_cast` for the optimizer's own arithmetic, not the closure's."""
    with no_grad(), auto_cast(enable=False):
        yield


def _dot(a: Tensor, b: Tensor) -> float:
    return float(_C.dot(a, b))


def _max_abs(vector: Tensor) -> float:
    with _no_grad_or_auto_cast():
        return float(vector.abs().max())


class _Pair(NamedTuple):
    """A move of the parameters, and the change of the gradient that came with it."""

    move: Tensor
    change: Tensor
    curvature: float


class _Move(NamedTuple):
    """The last move, which becomes a pair once the gradient after it is known."""

    direction: Tensor
    length: float
    gradient_before: Tensor


class _Objective:
    """The closure, as a function of one vector that holds all the parameters."""

    def __init__(self, closure: Callable[[], Any], parameters: Sequence[Tensor]) -> None:
        self._closure, self._parameters = closure, parameters
        self.calls = 0

    def position(self) -> Tensor:
        with _no_grad_or_auto_cast():
            return _C.concat([each.flatten() for each in self._parameters])

    def set_position(
        self, origin: Tensor, direction: Tensor | None = None, length: float = 0
    ) -> None:
        with _no_grad_or_auto_cast():
            position = origin + direction * length if direction is not None and length else origin
            start = 0
            for each in self._parameters:
                if each.size:
                    each.copy_(position[start : start + each.size].reshape(each.shape))
                start += each.size

    def evaluate(self) -> tuple[Any, Tensor]:
        with enable_grad():
            loss = self._closure()
        self.calls += 1
        if not hasattr(loss, "__float__"):
            raise TypeError(f"LBFGS: 'closure' must return the loss, got {type(loss).__name__}")
        if all(each.grad is None for each in self._parameters):
            raise RuntimeError("LBFGS: no parameter has a gradient; 'closure' must call backward()")
        with _no_grad_or_auto_cast():
            parts = [_C.zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
            return loss, _C.concat([each.flatten() for each in parts])

    def search(self, direction: Tensor, start: Trial, length: float, resolution: float) -> Trial:
        """Runs the line search and moves the parameters to its result, unless it raises."""
        origin, found = self.position(), start

        def attempt(distance: float) -> Trial:
            self.set_position(origin, direction, distance)
            loss, gradient = self.evaluate()
            with _no_grad_or_auto_cast():
                return Trial(distance, float(loss), _dot(gradient, direction), gradient)

        try:
            found = strong_wolfe(attempt, start, length, resolution)
        finally:
            self.set_position(origin, direction, found.length)
        return found


@explain_constructor
class LBFGS(Optimizer):
    """The limited-memory BFGS optimizer, a quasi-Newton method.

    It suits a loss that is the same function at every evaluation, as in full-batch training. It
    treats all parameters as one vector `p` with the gradient `g`, and each iteration updates

        p -= learning_rate * H @ g

    `H` estimates the inverse Hessian from the changes of `p` and `g` in recent iterations. While
    there are none, `H` is the identity divided by `max(1, sum(abs(g)))`. As in PyTorch, `step`
    takes a function that computes the loss.

    Args:
        learning_rate: The step length, or with a line search the first length that it tries.
        max_iter: The largest number of iterations in one call of `step`.
        max_eval: A call of `step` starts no further iteration once it has evaluated the loss this
            many times. The default is `max_iter * 5 // 4`.
        tolerance_grad: A step ends once no element of the gradient exceeds this in magnitude.
        tolerance_change: A step ends once an iteration changes the loss, or every element of the
            parameters, by less than this.
        history_size: The number of recent iterations from which `H` is estimated.
        line_search_fn: "strong_wolfe" to search for a step length that meets the strong Wolfe
            conditions, or None for a fixed length.
        parameters: The float32 or float64 tensors to update. It is required.
        weight_decay: Must be None. Add a penalty to the loss instead.
        grad_clip: Must be None, because clipping would make a step inconsistent with the loss.
        name: Has no effect. It is accepted for compatibility with Paddle.

    Examples:
        >>> import gradsmith as gs
        >>> p = gs.to_tensor([0.0, 0.0], "float64", stop_gradient=False)
        >>> optimizer = gs.optimizer.LBFGS(parameters=[p], line_search_fn="strong_wolfe")
        >>> def closure():
        ...     optimizer.clear_grad()
        ...     loss = (p[0] - 3) ** 2 + 10 * (p[1] + 1) ** 2
        ...     loss.backward()
        ...     return loss
        >>> optimizer.step(closure).item()  # The loss before the step.
        19.0
        >>> [round(value, 3) for value in p.tolist()]
        [3.0, -1.0]
    """

    def __init__(
        self,
        learning_rate: float = 1.0,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        parameters: Parameters = None,
        weight_decay: None = None,
        grad_clip: None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip)
        self._max_iter = checked_int(self, "max_iter", max_iter)
        limit = max_iter * 5 // 4 if max_eval is None else max_eval
        self._max_eval = checked_int(self, "max_eval", limit)
        self._tolerance_grad = checked_number(self, "tolerance_grad", tolerance_grad)
        self._tolerance_change = checked_number(self, "tolerance_change", tolerance_change)
        self._searches = line_search_fn is not None
        if self._searches:
            checked_choice(self, "line_search_fn", line_search_fn, "strong_wolfe")
        self._pairs: deque[_Pair] = deque(maxlen=checked_int(self, "history_size", history_size))
        self._last: _Move | None = None
        self._iterations = self._evaluations = 0
        self._layout = self._signature_of(self._trained())

    def _trained(self) -> list[Slot]:
        for slot in self._slots:
            self._refresh_settings(slot)
        slots = [slot for slot in self._slots if not slot.parameter.stop_gradient]
        # Any of these would make the step disagree with the loss that the closure reports.
        if self._clips or any(slot.l1 or slot.l2 or slot.scale != 1 for slot in slots):
            raise ValueError(
                "LBFGS: 'weight_decay', 'grad_clip' and a group's or parameter's own learning rate "
                "or regularizer are not supported; add a penalty to the loss in the closure"
            )
        for slot in slots:
            if (dtype := slot.parameter.dtype.name) not in ("float32", "float64"):
                raise TypeError(
                    f"LBFGS: parameter {slot.index} must be float32 or float64, got {dtype}"
                )
        return slots

    @staticmethod
    def _signature_of(slots: Sequence[Slot]) -> list[object]:
        return [(s.index, s.parameter.shape, s.parameter.dtype, s.parameter.place) for s in slots]

    def _trained_parameters(self) -> list[Tensor]:
        """Returns the trainable parameters, and drops the history if they have changed.

        They count as changed if their positions, shapes, dtypes or devices differ.
        """
        slots = self._trained()
        if (layout := self._signature_of(slots)) != self._layout:
            self._layout, self._last = layout, None
            self._pairs.clear()
        return [slot.parameter for slot in slots]

    def _update_history(self, gradient: Tensor) -> None:
        if (last := self._last) is None:
            return
        self._last = None
        move, change = last.direction * last.length, gradient - last.gradient_before
        # Any other pair would leave the estimate without a minimum.
        bar = 1e-10 * math.sqrt(_dot(move, move) * _dot(change, change))
        if (curvature := _dot(move, change)) > bar > 0:
            self._pairs.append(_Pair(move, change, curvature))

    def _direction(self, gradient: Tensor) -> Tensor:
        """The two-loop recursion, which multiplies by the estimate of the inverse Hessian."""
        direction = -gradient
        shares = []
        for pair in reversed(self._pairs):
            shares.append(_dot(pair.move, direction) / pair.curvature)
            direction -= pair.change * shares[-1]
        if self._pairs:
            newest = self._pairs[-1]
            direction *= newest.curvature / _dot(newest.change, newest.change)
        for pair, share in zip(self._pairs, reversed(shares), strict=True):
            direction += pair.move * (share - _dot(pair.change, direction) / pair.curvature)
        return direction

    def _iterate(self, objective: _Objective, loss: float, gradient: Tensor) -> None:
        tolerance = self._tolerance_change
        for left in reversed(range(self._max_iter)):
            if _max_abs(gradient) <= self._tolerance_grad:
                return
            with _no_grad_or_auto_cast():
                self._update_history(gradient)
                direction = self._direction(gradient)
                slope, length = _dot(gradient, direction), self.get_lr()
                if not self._pairs:
                    length /= max(1.0, float(gradient.abs().sum()))
            if not math.isfinite(loss + slope):
                raise FloatingPointError(f"LBFGS: the loss ({loss}) or its gradient is not finite")
            if slope >= -tolerance or length == 0:
                return
            reach, before, gradient_before = _max_abs(direction), loss, gradient
            if self._searches:
                start = Trial(0.0, loss, slope, gradient)
                found = objective.search(direction, start, length, tolerance / reach)
                length, loss, _, gradient = found
                if length == 0:
                    # Or each later step would try the same direction.
                    self._pairs.clear()
            else:
                objective.set_position(objective.position(), direction, length)
            self._last = _Move(direction, length, gradient_before)
            self._iterations += 1
            if self._searches:
                # Now, while both gradients are of one loss: the next closure may use other data.
                with _no_grad_or_auto_cast():
                    self._update_history(gradient)
            elif left:
                value, gradient = objective.evaluate()
                loss = float(value)
            spent = objective.calls >= self._max_eval
            if spent or length * reach <= tolerance or abs(loss - before) < tolerance:
                return

    def step(self, closure: Callable[[], Loss]) -> Loss:  # type: ignore[override]
        """Runs up to `max_iter` iterations.

        Args:
            closure: A function without arguments that clears the gradients, computes the loss,
                calls `backward` and returns the loss. It is called several times.

        Returns:
            The result of the first call of `closure`, which is the loss before the step.
        """
        _C._give_up("a step of LBFGS")
        objective = _Objective(
            checked_function(self, "closure", closure), self._trained_parameters()
        )
        first: Loss
        try:
            first, gradient = objective.evaluate()
            if gradient.size:
                self._iterate(objective, float(first), gradient)
        finally:
            self._evaluations += objective.calls
        return first

    def _update(self, slot: Slot, target: Tensor, gradient: Tensor, rate: float) -> NoReturn:
        raise NotImplementedError("LBFGS: moves all the parameters at once; use step(closure)")

    def minimize(self, *arguments: object, **keywords: object) -> NoReturn:
        """Raises NotImplementedError, because LBFGS must evaluate the loss again. Use `step`."""
        raise NotImplementedError("minimize: LBFGS needs a closure; use step(closure)")

    def state_dict(self) -> dict[str, Any]:
        """Returns the state that is needed to resume training.

        Returns:
            A dict that has the history and the counts of iterations and evaluations under "state",
            with Paddle's keys. It also has the names of the parameters, and the scheduler's state
            or a rate from `set_lr`.
        """
        self._trained_parameters()
        state: dict[str, Any] = {
            "func_evals": self._evaluations,
            "n_iter": self._iterations,
            "old_sk": [pair.move for pair in self._pairs],
            "old_yk": [pair.change for pair in self._pairs],
            _TRAINED: [slot.index for slot in self._trained()],
        }
        if self._last is not None:
            state |= zip(("d", "alpha", "prev_flat_grad"), self._last, strict=True)
        return {"state": state} | rate_state(self) | {NAMES: own_names(self._slots)}

    def _check_order(self, state_dict: Mapping[str, Any]) -> None:
        """Raises unless the saved history is for the same trainable parameters, in order."""
        if NAMES not in state_dict or _TRAINED not in state_dict["state"]:
            return
        positions = {name: at for at, name in enumerate(state_dict[NAMES])}
        names = stored_names(self._slots, state_dict)
        saved, own = state_dict["state"][_TRAINED], self._trained()
        if [positions[names[slot.index]] for slot in own] != saved:
            raise ValueError(
                "set_state_dict: the history of LBFGS is for other trained parameters, or for "
                "another order; list and freeze them as in the run that saved it"
            )

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """Restores the state from a `state_dict`. It checks all of it before it copies anything.

        Args:
            state_dict: What `state_dict` returned, for the same trainable parameters in the same
                order.

        Returns:
            The list of missing keys and the list of unexpected keys. It warns if there are any.
        """
        state = state_dict.get("state") if isinstance(state_dict, Mapping) else None
        if not isinstance(state, Mapping):
            raise TypeError('set_state_dict: LBFGS takes a dict that has a dict under "state"')
        if not state.keys() & {"n_iter", "func_evals", "old_sk", "old_yk", "d"}:
            refuse_unmatched(["n_iter", "old_sk", "old_yk"], list(state))
        self._check_order(state_dict)
        like = _Objective(lambda: None, self._trained_parameters()).position()

        def vector(key: str, value: object) -> Tensor:
            if (shape := getattr(value, "shape", None)) is None or list(shape) != like.shape:
                raise ValueError(f"set_state_dict: {key!r} has shape {like.shape}, got {shape}")
            return Tensor(value, like.dtype, place=like.place)

        moves, changes = ([vector(k, v) for v in state.get(k, ())] for k in ("old_sk", "old_yk"))
        with _no_grad_or_auto_cast():
            pairs = [_Pair(s, y, _dot(s, y)) for s, y in zip(moves, changes, strict=False)]
        if len(moves) != len(changes) or not all(pair.curvature > 0 for pair in pairs):
            raise ValueError("set_state_dict: 'old_sk' and 'old_yk' do not belong together")
        last = None
        if state.get("d") is not None:
            length = checked_number("set_state_dict", "alpha", float(state.get("alpha", math.nan)))
            before = vector("prev_flat_grad", state.get("prev_flat_grad"))
            last = _Move(vector("d", state["d"]), length, before)
        iterations, evaluations = (
            checked_int("set_state_dict", key, state.get(key, 0), least=0)
            for key in ("n_iter", "func_evals")
        )
        taken, missing = rate_keys(self, state_dict)
        unexpected = [key for key in state_dict if key not in ("state", NAMES, *taken)]
        warn_of_keys(missing, unexpected, stacklevel=3)
        load_rate(self, state_dict)
        self._iterations, self._evaluations = iterations, evaluations
        self._pairs, self._last = deque(pairs, self._pairs.maxlen), last
        return missing, unexpected
