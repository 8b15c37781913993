"""The gradients between one `GradScaler.update` and the next: which are still scaled."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from .. import _C
from .._C import Tensor
from .._modes.auto_cast import auto_cast
from .._modes.multi_tensor import multi_tensor_scope
from .._place import Place
from ..autograd import no_grad
from ..autograd._hooks import HookHandle
from ..optimizer import Optimizer
from ..optimizer._precision import ExactGradient, is_float8, is_narrow


def _are_finite(tensors: Sequence[Tensor]) -> list[bool]:
    """Whether each tensor is finite throughout. It synchronizes once for each device."""
    groups: dict[Place, list[Tensor]] = {}
    for tensor in tensors:
        groups.setdefault(tensor.place, []).append(tensor)

    def flags(group: list[Tensor]) -> Tensor:
        # A call gathers all of its distributed tensors at once.
        if any(each.is_dist() for each in group):
            return _C.concat([_C._are_finite([each]) for each in group])
        return _C._are_finite(group)

    read = {place: iter(flags(group).tolist()) for place, group in groups.items()}
    return [next(read[tensor.place]) for tensor in tensors]


class _Unscaled:
    """What unscaling found in one parameter's gradient."""

    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        self.finite = True
        self.exact: ExactGradient | None = None
        self.hook: HookHandle | None = None
        self.mixed = False  # A scaled gradient has since been added to it.

    def changed_gradient(self) -> Tensor | None:
        """Returns the gradient if it has changed since it was unscaled, and else None.

        A changed gradient has to be checked again, because clipping can hide an overflow or make a
        NaN.
        """
        gradient = self.parameter.grad
        if gradient is None or (self.exact and self.exact.matches(gradient)):
            return None
        return gradient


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
        with no_grad(), auto_cast(enable=False), multi_tensor_scope():
            self._unscale_all([p for p in trainable.values() if id(p) not in self._records])
            records = {index: self._records[id(each)] for index, each in trainable.items()}
            changed = [g for each in records.values() if (g := each.changed_gradient()) is not None]
            finite = all(each.finite for each in records.values()) and all(_are_finite(changed))
        optimizer._exact_gradients = {
            index: record.exact
            for index, record in records.items()
            if record.exact and is_narrow(record.parameter)
        }
        if optimizer not in self.unscaled:
            self.unscaled.append(optimizer)
        self.overflowed |= not finite
        return finite

    def _unscale_all(self, parameters: list[Tensor]) -> None:
        records = [_Unscaled(parameter) for parameter in parameters]
        held = [(each, g) for each in records if (g := each.parameter.grad) is not None]
        divided = []
        for (record, gradient), finite in zip(held, _are_finite([g for _, g in held]), strict=True):
            record.finite = finite
            # No step will use the others, and arithmetic on them would trip `detect_nan`.
            if finite:
                values = gradient.astype("float32") if is_narrow(gradient) else gradient
                divided.append((record, gradient, values))
        for record in records:
            self._records[id(record.parameter)] = record
            # A later pass from a scaled loss may still reach the gradient.
            record.hook = record.parameter.register_hook(partial(self._note_arrival, record))
        quotients = [values.divide_(self.scale) for _, _, values in divided]
        fits = _are_finite(quotients) if self.scale < 1 else [True] * len(divided)
        for (record, gradient, values), finite in zip(divided, fits, strict=True):
            record.finite = finite
            if finite:
                if values is not gradient:
                    gradient.copy_(values)
                record.exact = ExactGradient(gradient, values)

    # The pickle of a scaler names this method.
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
