"""The gradients between one `GradScaler.update` and the next: which are still scaled."""

from __future__ import annotations

from functools import partial

from .._C import Tensor
from ..autograd import no_grad
from ..autograd._hooks import HookHandle
from ..optimizer import Optimizer
from ..optimizer._precision import ExactGradient, is_float8, is_narrow
from ._auto_cast import auto_cast


def _is_finite(tensor: Tensor) -> bool:
    return int(tensor.isfinite().sum()) == tensor.size


class _Unscaled:
    """What unscaling found in one parameter's gradient."""

    def __init__(
        self, parameter: Tensor, finite: bool = True, exact: ExactGradient | None = None
    ) -> None:
        self.parameter = parameter
        self.finite = finite
        self.exact = exact
        self.hook: HookHandle | None = None
        self.mixed = False  # A scaled gradient has since been added to it.

    def is_usable(self) -> bool:
        """Clipping may have hidden an overflow, or made a NaN."""
        gradient = self.parameter.grad
        if not self.finite or gradient is None:
            return self.finite
        return bool(self.exact and self.exact.stands_for(gradient)) or _is_finite(gradient)


class Iteration:
    """Unscales each gradient once, however many optimizers share its parameter."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        self.unscaled: list[Optimizer] = []
        self.stepped: list[Optimizer] = []
        self.overflowed = False
        self._records: dict[int, _Unscaled] = {}

    def unscale(self, caller: str, optimizer: Optimizer) -> bool:
        """Returns whether the optimizer's gradients are all finite."""
        trainable = {i: p for i, p in enumerate(optimizer._parameters) if not p.stop_gradient}
        for index, parameter in trainable.items():
            if is_float8(parameter):
                raise TypeError(
                    f"{caller}: parameter {index} is {parameter.dtype.name}, whose gradient "
                    "saturates, so that an overflow would go unseen"
                )
            if (record := self._records.get(id(parameter))) and record.mixed:
                raise RuntimeError(
                    f"{caller}: a scaled gradient was added to parameter {index} after its "
                    "gradient was unscaled; run every backward() first, or clear_grad() in between"
                )
        finite = True
        optimizer._exact_gradients = {}
        with no_grad(), auto_cast(enable=False):
            for index, parameter in trainable.items():
                if id(parameter) not in self._records:
                    made = self._records[id(parameter)] = self._unscale_one(parameter)
                    # A later pass from a scaled loss may still reach the gradient.
                    made.hook = parameter.register_hook(partial(self._note_arrival, made))
                record = self._records[id(parameter)]
                finite &= record.is_usable()
                if record.exact and is_narrow(parameter):
                    optimizer._exact_gradients[index] = record.exact
        if optimizer not in self.unscaled:
            self.unscaled.append(optimizer)
        self.overflowed |= not finite
        return finite

    def _unscale_one(self, parameter: Tensor) -> _Unscaled:
        if (gradient := parameter.grad) is None:
            return _Unscaled(parameter)
        # No step will use it, and arithmetic on it would trip `detect_nan`.
        if not _is_finite(gradient):
            return _Unscaled(parameter, finite=False)
        values = gradient.astype("float32") if is_narrow(gradient) else gradient
        values.divide_(self.scale)
        if self.scale < 1 and not _is_finite(values):
            return _Unscaled(parameter, finite=False)
        if values is not gradient:
            gradient.copy_(values)
        return _Unscaled(parameter, exact=ExactGradient(gradient, values))

    def _note_arrival(self, record: _Unscaled, arriving: Tensor) -> None:
        held = record.parameter.grad
        if held is not None and held.any():
            record.mixed = True
        elif record.hook is not None:
            record.hook.remove()
            del self._records[id(record.parameter)]

    def close(self) -> None:
        for record in self._records.values():
            if record.hook is not None:
                record.hook.remove()
        for optimizer in self.unscaled:
            optimizer._exact_gradients = {}
