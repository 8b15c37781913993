"""Finds the calls in which a NaN or an infinity arises, as opposed to being passed on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._C import Tensor
from .._codegen.ir.model import Body
from .._codegen.ir.terms import Term
from .._testing.samples import Array, is_float, mapped
from .._testing.unfused import FusedRun, Inlining, Run, tensors_in
from ..autograd import grad
from .spelling import call_text, term_text


def _floats(value: Any) -> list[Array]:
    return [each.numpy().astype(float) for each in tensors_in(value) if is_float(each.dtype)]


def has_only_finite(value: Any) -> bool:
    return all(np.isfinite(each).all() for each in _floats(value))


def _arisen(
    result: Array, sources: Sequence[Array], by_element: bool
) -> Iterator[tuple[str, Array]]:
    """Where the result is NaN although no source is, and infinite although all are finite."""
    for kind, found, excuse in (
        ("A NaN", np.isnan(result), np.isnan),
        ("An infinity", np.isinf(result), lambda each: ~np.isfinite(each)),
    ):
        for source in sources:
            found = found & ~(excuse(source) if by_element else excuse(source).any())
        if found.any():
            yield kind, found


@dataclass(frozen=True)
class _Call:
    run: Run
    node: Term
    args: list[Any]
    results: Any

    @property
    def is_elementwise(self) -> bool:
        return self.node.callee is not None and self.node.callee.body is Body.ELEMENTWISE

    def _position(self, index: Sequence[int], shape: Sequence[int]) -> str:
        labels = list(map(str, index))
        if isinstance(self.run, FusedRun) and (names := self.run.frame.names):
            named = zip(names, index[-len(names) :], shape[-len(names) :], strict=True)
            labels[-len(names) :] = [f"{name}={at}" for name, at, size in named if size > 1]
        return f", at [{', '.join(labels)}]" if labels else ""

    def described(self, found: Array, top: Run) -> str:
        """The call, the first element that `found` marks, and its operands there."""
        entry, callee = self.run.op.entry, self.node.callee
        assert callee is not None
        index = tuple(int(each) for each in np.argwhere(found)[0])
        text = f"`{term_text(self.node, entry, self.run.sources)}`"
        text += f" of the op '{entry.name}'" * (self.run is not top)
        text += self._position(index, found.shape)
        if not self.is_elementwise:
            return text

        def operand(arg: Any) -> str:
            if isinstance(arg, Tensor):
                return f"{np.broadcast_to(arg.numpy().astype(float), found.shape)[index]:.7g}"
            return repr(arg)

        return f"{text}, as {call_text(callee, self.node.name, list(map(operand, self.args)))}"


class Origins(Inlining):
    """Notes a sentence for each call that makes a NaN or an infinity, the first time it does."""

    def __init__(self) -> None:
        self.top: Run | None = None
        self.found: dict[tuple[Term, str], str] = {}

    def call(self, run: Run, node: Term, function: Callable[..., Any], args: list[Any]) -> Any:
        assert self.top is not None
        sources = _floats(args) + [np.array(arg) for arg in args if isinstance(arg, float)]
        call = _Call(run, node, args, results := function(*args))
        for result in _floats(results):
            for kind, found in _arisen(result, sources, call.is_elementwise):
                text = f"{kind} arises in {call.described(found, self.top)}."
                self.found.setdefault((node, kind), text)
        return results


class BackwardOrigins(Inlining):
    """Gives each call views of its operands, so that autograd shows what it passes back to them."""

    def __init__(self) -> None:
        self.calls: list[_Call] = []

    def enters(self, callee: Any) -> bool:
        return super().enters(callee) and callee.entry.has_gradient and not callee.backward

    def call(self, run: Run, node: Term, function: Callable[..., Any], args: list[Any]) -> Any:
        if node.callee is None or node.name != node.callee.name:
            return function(*args)
        args = mapped(lambda x: x if x.stop_gradient else x[...], Tensor, args)
        self.calls.append(_Call(run, node, args, results := function(*args)))
        return results

    def first(self, top: Run, results: list[Tensor], seeds: list[Tensor]) -> str | None:
        """The first call of the backward pass that turns a finite gradient into one that is not."""
        live = [
            (y, seed.to(y)) for y, seed in zip(results, seeds, strict=True) if not y.stop_gradient
        ]
        tensors = [x for call in self.calls for x in tensors_in([call.args, call.results])]
        wanted = {id(x): x for x in tensors if not x.stop_gradient}
        if not live or not wanted:
            return None
        outputs, given = map(list, zip(*live, strict=True))
        found = grad(outputs, list(wanted.values()), given, allow_unused=True)
        gradients = dict(zip(wanted, found, strict=True))
        for call in reversed(self.calls):
            incoming = _floats([gradients.get(id(y)) for y in tensors_in(call.results)])
            if isinstance(call.run, FusedRun) and call.is_elementwise:
                # A fused gradient is 0 for a value that has no effect, whatever its slope is.
                incoming = [np.where(each == 0, np.nan, each) for each in incoming]
            if call.is_elementwise:
                # What the forward pass already had is not new.
                incoming += [
                    np.where(np.isnan(x), x, 0) for x in _floats([call.args, call.results])
                ]
            outgoing = _floats([gradients.get(id(x)) for x in tensors_in(call.args)])
            for each in outgoing:
                for kind, where in _arisen(each, incoming, call.is_elementwise):
                    return f"{kind} arises in the gradient of {call.described(where, top)}."
        return None
