"""`gradsmith test`: the only command that evaluates a registry's `reference`."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from .._codegen.back import cases
from .._codegen.ir.model import Op
from .._codegen.middle.autodiff import is_surrogate
from .._extension.project import Project
from .._testing import behaviour
from .._testing.attributes import check_attributes
from .._testing.references import reference_of
from .._testing.samples import REFUSALS, Arguments, Case, is_float, spelt
from .._testing.values import Subject, check_call
from .loaded import Loaded, runnable

# A user's formula may cancel digits, as the library's are written not to.
_SLACK = 64
# How many accepted calls `--vary` draws for each argument.
_CALLS = 50

# Makes one check of a call. False if the call does not suit it.
Check = Callable[[Case, Arguments, str], bool | None]


def _subject(op: Op, loaded: Loaded) -> Subject:
    """A call that we made up counts only if it lies within the formula's domain."""
    bare = Subject(
        loaded.function(op.entry), reference_of(op, loaded.registry), [], _SLACK, any_dtype=True
    )
    widest = op.entry.dtypes.accepted[-1] if op.entry.inputs else "float32"

    def suits(case: Case) -> bool:
        try:
            calls = replace(bare, cases=[case]).calls(widest)
            return all(behaviour.is_regular(bare, args) for _, args in calls)
        except Exception as error:  # The checks will meet it too, and report it.
            return not (case.may_refuse and isinstance(error, REFUSALS))

    chosen = [
        case
        for each in (*cases.cases(op), *cases.attribute_guesses(op))
        if (case := runnable(op, each)) and (each.is_sample or suits(case))
    ]
    return replace(bare, cases=chosen)


def _checks(op: Op, loaded: Loaded, subject: Subject) -> Iterator[tuple[str, list[str], Check]]:
    """Each with its title, and the dtypes to make it in."""
    entry = op.entry
    dtypes = list(entry.dtypes.accepted) if entry.inputs else ["float32"]
    constants = [name for name, rule in entry.backward.items() if rule is None]

    def on_call(check: Callable[[behaviour.Call], bool | None]) -> Check:
        return lambda _, args, __: check(behaviour.Call(subject, args, constants))

    title = "values" if subject.reference else "values (no reference: they only repeat)"
    yield title, dtypes, lambda case, args, dtype: check_call(subject, case, args, dtype)
    widest = dtypes[-1:]
    if subject.info["differentiable"] and is_float(widest):
        if is_surrogate(op, loaded.registry):
            title = "gradients (a surrogate: not held to finite differences)"
        elif widest[0] not in ("float32", "float64"):
            title = "gradients (in too few digits for finite differences)"
        else:
            yield "gradients at two orders", widest, on_call(behaviour.check_derivatives)
            title = "gradients under create_graph"
        yield title, widest, on_call(behaviour.check_orders_agree)
    if entry.inputs:
        yield "strided inputs", widest, on_call(behaviour.check_layouts)
    if entry.inplace:
        in_place = replace(subject, function=loaded.function(entry, "_"))
        yield "in place", widest, on_call(lambda call: behaviour.check_in_place(call, in_place))


def _described(error: Exception) -> str:
    kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
    return "\n".join(line for line in f"{kind}{error}".splitlines() if line.strip())


def _failure(subject: Subject, dtypes: list[str], check: Check) -> str | None:
    suited, where = False, "making its arguments; the entry may need `samples`"
    try:
        for dtype in dtypes:
            calls = list(subject.calls(dtype))
            for case, args in calls:
                before, where = where, f"with {spelt(subject.info, args)}"
                suited |= check(case, args, dtype) is not False
                where = before
    except Exception as error:  # A reference may raise anything.
        return f"{where}\n{_described(error)}"
    return None if suited else "no sample suits this check; give the entry `samples`"


def _failure_on_drawn_calls(op: Op, loaded: Loaded, subject: Subject) -> str | None:
    samples = [runnable(op, case) for case in cases.cases(op) if case.is_sample]
    try:
        sampled = replace(subject, cases=samples)
        check_attributes(op, loaded.registry, sampled, _CALLS, finite_only=True)
    except Exception as error:  # A reference may raise anything.
        return _described(error)
    return None


def _outcomes(op: Op, loaded: Loaded, vary: bool) -> Iterator[tuple[str, str | None]]:
    """The title of each check, with what went wrong if it failed."""
    subject = _subject(op, loaded)
    for title, dtypes, check in _checks(op, loaded, subject):
        yield title, _failure(subject, dtypes, check)
    if vary and subject.reference:
        yield "values on drawn arguments", _failure_on_drawn_calls(op, loaded, subject)


def run_tests(project: Project, only: Sequence[str] | None, vary: bool = False) -> bool:
    """Prints a line for each check, and returns whether all passed."""
    loaded = Loaded.of(project, only)
    passed = failed = 0
    for op in loaded.chosen:
        for title, failure in _outcomes(op, loaded, vary):
            print(f"{'FAILED' if failure else 'ok':6} {op.entry.name}: {title}", flush=True)
            if failure and op.entry.backward and "central differences" in failure:
                failure += "\nIf that is on purpose, give the entry `surrogate: true`."
            if failure:
                print(textwrap.indent(failure, " " * 7))
            passed, failed = passed + (failure is None), failed + (failure is not None)
    print(f"{passed} passed, {failed} failed")
    return failed == 0
