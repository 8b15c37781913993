"""Runs one call both as the compiled op and op by op, and collects an `Explanation`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import _C
from .._C import Tensor
from .._codegen.ir.model import Op
from .._codegen.ir.terms import Kind, Term
from .._random.state import get_rng_state, set_rng_state
from .._testing.frames import Field
from .._testing.samples import is_float, listed, mapped
from .._testing.unfused import FusedRun, Ops, Run, has_steps, rules_of, start, tensors_in
from ..autograd import enable_grad, grad, no_grad
from ..device import get_device, set_device
from .explanation import Explanation, Step
from .origins import BackwardOrigins, Origins, has_only_finite
from .spelling import term_text

_MOST_ORIGINS = 6


class _Tracer(Origins):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []

    def assigned(self, run: Run, name: str, term: Term, value: Any) -> None:
        if run is not self.top:
            return
        while term.kind is Kind.CHOICE:
            term = term.args[1 if run.value(term.args[0]) else 2]
        axes = None
        if isinstance(run, FusedRun) and isinstance(value, Field):
            value, axes = run.frame.labelled(value)
        elif isinstance(value, tuple):
            value = tuple(tensors_in(value))
        # A later step may overwrite it.
        value = mapped(Tensor.clone, Tensor, value)
        self.steps.append(Step(name, value, term_text(term, run.op.entry, run.sources), axes))


@contextmanager
def _same_random_numbers() -> Iterator[None]:
    state = get_rng_state()
    try:
        yield
    finally:
        set_rng_state(state)


@contextmanager
def _on_the_device_of(args: Sequence[Any]) -> Iterator[None]:
    """Makes it the default, since an op makes its constants on the device of its inputs."""
    before = get_device()
    for tensor in tensors_in(args)[:1]:
        set_device(tensor.place)
    try:
        yield
    finally:
        set_device(before)


def _copies(args: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """A new leaf for each tensor, and a copy of that which the op may overwrite."""
    leaves = mapped(lambda x: Tensor(x.detach(), stop_gradient=x.stop_gradient), Tensor, list(args))
    return leaves, mapped(Tensor.clone, Tensor, leaves)


def _seeds(results: list[Tensor], given: Tensor | Sequence[Tensor | None] | None) -> list[Tensor]:
    seeds = [None] * len(results) if given is None else listed(given)
    if len(seeds) != len(results):
        cause = f"give one gradient for each of the {len(results)} result(s)"
        raise ValueError(f"explain_op: {cause}, got {len(seeds)}")
    for seed, result in zip(seeds, results, strict=True):
        if seed is not None and (not isinstance(seed, Tensor) or seed.shape != result.shape):
            found = f"shape {seed.shape}" if isinstance(seed, Tensor) else repr(seed)
            cause = f"the gradient of a result must be a tensor of its shape, {result.shape}"
            raise ValueError(f"explain_op: {cause}, got {found}")
    return [
        _C.ones_like(y) if seed is None else seed.to(y)
        for seed, y in zip(seeds, results, strict=True)
    ]


def _gradients(
    op: Op, leaves: list[Any], results: list[Tensor], seeds: list[Tensor]
) -> dict[str, Any]:
    live = [i for i, result in enumerate(results) if not result.stop_gradient]
    wanted = [x for x in tensors_in(leaves) if not x.stop_gradient]
    if not live or not wanted:
        return {}
    found = grad([results[i] for i in live], wanted, [seeds[i] for i in live], allow_unused=True)
    by_leaf = dict(zip(map(id, wanted), found, strict=True))
    return {
        param.name: mapped(lambda x: by_leaf.get(id(x)), Tensor, leaf)
        for param, leaf in zip(op.entry.params, leaves, strict=True)
        if any(id(x) in by_leaf for x in tensors_in(leaf))
    }


def _labelled(run: Run, name: str, value: Any) -> Step:
    """An input or a result. Its pattern names its axes."""
    pattern = run.op.entry.shapes.get(name)
    if pattern is None or not isinstance(value, Tensor):
        return Step(name, value)
    names = [" ".join(map(str, dim)) for dim in pattern.dims]
    prefixes = ["" if n.isdecimal() else f"({n})=" if " " in n else f"{n}=" for n in names]
    prefixes = [""] * (value.ndim - len(names)) + prefixes
    return Step(name, value, axes=[f"{a}{b}" for a, b in zip(prefixes, value.shape, strict=True)])


def _backward_origin(ops: Ops, op: Op, args: Sequence[Any], seeds: list[Tensor]) -> str | None:
    with _same_random_numbers(), enable_grad():
        run = start(ops, op, _copies(args)[1], watcher := BackwardOrigins())
        return watcher.first(run, listed(run.results()), seeds)


def explain(
    ops: Ops, op: Op, args: Sequence[Any], grad_outputs: Tensor | Sequence[Tensor | None] | None
) -> Explanation:
    with _on_the_device_of(args):
        return _explained(ops, op, args, grad_outputs)


def _explained(
    ops: Ops, op: Op, args: Sequence[Any], grad_outputs: Tensor | Sequence[Tensor | None] | None
) -> Explanation:
    entry = op.entry
    if not has_steps(op):
        raise ValueError(
            f"explain_op: '{entry.name}' is written in C++, so it has no formula to show"
        )
    # The compiled op goes first, because it checks the arguments.
    with _same_random_numbers(), enable_grad():
        leaves, copies = _copies(args)
        returned = ops.function(entry)(*copies)
        seeds = _seeds(results := listed(returned), grad_outputs)
        gradients = _gradients(op, leaves, results, seeds)
    results = [each.detach() for each in results]
    tracer, rule_steps = _Tracer(), list[Step]()
    with _same_random_numbers(), no_grad():
        run = tracer.top = start(ops, op, _copies(args)[1], tracer)
        unfused = listed(run.results())
        steps, tracer.steps = tracer.steps, rule_steps
        rules = {name: rule for name, rule in rules_of(op, args).items() if name in gradients}
        in_body = len(tracer.found)
        shown = set()
        for rule in rules.values():
            # A rule for several inputs has the same steps for each.
            tracer.steps = [] if rule.steps in shown else rule_steps
            shown.add(rule.steps)
            run.rule(rule, unfused, seeds)
    given = {param.name: arg for param, arg in zip(entry.params, args, strict=True)}
    origins = [
        f"The argument `{name}` is not finite."
        for name in given
        if not has_only_finite(given[name])
    ]
    origins += list(tracer.found.values())[:_MOST_ORIGINS]
    if not has_only_finite(results) and has_only_finite(unfused):
        dtypes = sorted(
            {y.dtype.name for y in results if is_float(y.dtype) and not has_only_finite(y)}
        )
        origins.append(
            f"A result is finite op by op, but not once it is stored as {' or '.join(dtypes)}."
        )
    if not has_only_finite(list(gradients.values())):
        if len(tracer.found) == in_body and (found := _backward_origin(ops, op, args, seeds)):
            origins.append(found)
        origins = origins or ["A gradient is not finite, although it is when run op by op."]
    elif origins and has_only_finite(results):
        origins.append(
            f"The results{' and the gradients' * bool(gradients)} are finite all the same."
        )
    outputs = [results] if isinstance(returned, list) else results
    return Explanation(
        [_labelled(run, name, value) for name, value in given.items()],
        steps,
        [
            _labelled(run, each.name, value)
            for each, value in zip(entry.outputs, outputs, strict=False)
        ],
        rule_steps,
        gradients,
        origins,
    )
