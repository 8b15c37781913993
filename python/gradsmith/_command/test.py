"""`gradsmith test`: the only command that evaluates a registry's `reference`."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from .._codegen.ir.dtypes import FLOATS
from .._codegen.ir.model import Entry, Op
from .._codegen.middle.autodiff import is_surrogate
from .._extension.project import Project
from .._testing import behaviour
from .._testing.attributes import check_attributes
from .._testing.derivatives import WrongDerivative, check_derivatives, detaches
from .._testing.samples import Arguments, Case, Mismatch, is_float, spelt
from .._testing.shrinking import shrunk
from .._testing.values import check_call, check_probe
from .calls import Calls
from .frameworks.checks import checks_of
from .frameworks.in_gradsmith import GradsmithDriver
from .loaded import Loaded

# How many accepted calls `--vary` draws for each argument.
_CALLS = 50
# Another framework gets one in this many of the calls that are made from the samples.
_THINNING = 3


@dataclass(frozen=True)
class _Round:
    """One check, and the calls to make it on."""

    check: Callable[[Case, Arguments], bool | None]  # False if the call does not suit it.
    calls: Callable[[], Sequence[tuple[Case, Arguments]]]


def _dtypes(entry: Entry) -> list[str]:
    """The widest first. float8 is tested only in an entry that names it, and not all floats."""
    accepted = entry.dtypes.accepted if entry.inputs else ("float32",)
    by_default = set(FLOATS) <= set(accepted)
    return [name for name in reversed(accepted) if not (by_default and "float8" in name)]


def _checks(op: Op, loaded: Loaded, calls: Calls) -> Iterator[tuple[str, list[_Round]]]:
    """Each title with its rounds, in the order that gives the most readable failure first."""
    entry, subject = op.entry, calls.subject
    widest, *narrower = _dtypes(entry)
    constants = [name for name, rule in entry.backward.items() if rule is None]

    def values(dtype: str) -> _Round:
        return _Round(partial(check_call, subject, dtype=dtype), partial(calls.in_dtype, dtype))

    def on_calls(check: Callable[[behaviour.Call], bool | None], *, probes: bool = False) -> _Round:
        return _Round(
            lambda case, args: check(behaviour.Call(subject, case, args, constants)),
            partial(calls.probes if probes else calls.in_dtype, widest),
        )

    far = _Round(partial(check_probe, subject), partial(calls.probes, widest))
    title = "values" if subject.reference else "values (no reference: they only repeat)"
    yield title, [values(widest), far, *map(values, narrower)]
    if subject.info["differentiable"] and is_float(widest):
        if is_surrogate(op, loaded.registry):
            title = "gradients (a surrogate: not held to finite differences)"
        elif widest not in ("float32", "float64"):
            title = "gradients (in too few digits for finite differences)"
        else:
            orders = [partial(check_derivatives, order=order) for order in (1, 2)]
            rounds = [on_calls(each, probes=probes) for each in orders for probes in (False, True)]
            note = " (detached values count as constants)" * detaches(op, loaded.registry)
            yield f"gradients at two orders{note}", rounds
            title = "gradients under create_graph"
        yield title, [on_calls(behaviour.check_orders_agree)]
    if entry.inputs:
        yield "strided inputs", [on_calls(behaviour.check_layouts)]
    if entry.inplace:
        in_place = replace(subject, function=loaded.function(entry, "_"))
        first = on_calls(partial(behaviour.check_in_place, in_place=in_place))
        # Only a target of bools fits a result of bools.
        on_bools = [replace(first, calls=partial(calls.in_dtype, "bool"))] * ("bool" in narrower)
        yield "in place", [first, *on_bools]


def _framework_checks(op: Op, loaded: Loaded, calls: Calls) -> Iterator[tuple[str, list[_Round]]]:
    entry, driver = op.entry, loaded.driver
    if driver is None or entry.name not in loaded.exported:
        return
    is_cut = is_surrogate(op, loaded.registry) or detaches(op, loaded.registry)
    is_derivative = not is_cut and None not in entry.backward.values()
    own, dtypes = GradsmithDriver(loaded.module), _dtypes(entry)
    sampled = replace(calls.subject, cases=calls.samples)

    def with_tensors(made: Iterable[tuple[Case, Arguments]]) -> list[tuple[Case, Arguments]]:
        return [call for call in made if any(isinstance(each, np.ndarray) for each in call[1])]

    for title, check in checks_of(
        loaded.exported[entry.name], driver, own, is_derivative=is_derivative
    ):
        # A framework may compile each new call, so the narrower dtypes get only the samples.
        every = [lambda: with_tensors(calls.in_dtype(dtypes[0])[::_THINNING])]
        samples = [lambda dtype=dtype: with_tensors(sampled.calls(dtype)) for dtype in dtypes]
        chosen = [*samples, *every] if title.startswith("values") else samples[:1]
        rounds = [_Round(lambda _, args, check=check: check(args), each) for each in chosen]  # type: ignore[misc]
        yield f"in {driver.title}: {title}", rounds


def _described(error: Exception) -> str:
    kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
    return "\n".join(line for line in f"{kind}{error}".splitlines() if line.strip())


def _advice(op: Op, case: Case, error: Exception) -> list[str]:
    lines = []
    if case.is_probe:
        lines.append(
            "If the op or its reference is not meant for such values, give the samples a `range`."
        )
    if isinstance(error, WrongDerivative) and op.entry.backward:
        lines.append("If the gradient differs on purpose, give the entry `surrogate: true`.")
    return lines


def _failure(op: Op, calls: Calls, rounds: list[_Round]) -> str | None:
    suited = False
    for each in rounds:
        try:
            made = each.calls()
        except Exception as error:  # A reference may raise anything.
            return f"making its arguments; the entry may need `samples`\n{_described(error)}"
        for case, args in made:
            try:
                suited |= each.check(case, args) is not False
            except Exception as error:  # A reference may raise anything.
                shown = args
                if isinstance(error, Mismatch):
                    shown, error = shrunk(op.entry, args, error, partial(each.check, case))
                where = f"with {spelt(calls.subject.info, shown)}"
                return "\n".join([where, _described(error), *_advice(op, case, error)])
    return None if suited else "no sample suits this check; give the entry `samples`"


def _failure_on_drawn_calls(op: Op, loaded: Loaded, calls: Calls) -> str | None:
    try:
        sampled = replace(calls.subject, cases=calls.samples)
        check_attributes(op, loaded.registry, sampled, _CALLS, finite_only=True)
    except Exception as error:  # A reference may raise anything.
        return _described(error)
    return None


def _outcomes(op: Op, loaded: Loaded, vary: bool) -> Iterator[tuple[str, str | None]]:
    """The title of each check, with what went wrong if it failed."""
    calls = Calls(op, loaded)
    for title, rounds in chain(_checks(op, loaded, calls), _framework_checks(op, loaded, calls)):
        yield title, _failure(op, calls, rounds)
    if vary and calls.subject.reference:
        yield "values on drawn arguments", _failure_on_drawn_calls(op, loaded, calls)


def run_tests(
    project: Project, only: Sequence[str] | None, vary: bool = False, framework: str = "gradsmith"
) -> bool:
    """Prints a line for each check, and returns whether all passed."""
    loaded = Loaded.of(project, only, framework)
    passed = failed = 0
    for op in loaded.chosen:
        if cause := loaded.missing_kernel(op):
            print(f"skip   {op.entry.name}: {cause}")
            continue
        for title, failure in _outcomes(op, loaded, vary):
            print(f"{'FAILED' if failure else 'ok':6} {op.entry.name}: {title}", flush=True)
            if failure:
                print(textwrap.indent(failure, " " * 7))
            passed, failed = passed + (failure is None), failed + (failure is not None)
    print(f"{passed} passed, {failed} failed")
    return failed == 0
