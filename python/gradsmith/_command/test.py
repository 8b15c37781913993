"""`gradsmith test`: the only place where a registry's `reference` is evaluated."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._codegen.back import cases, references
from .._codegen.ir.model import Op, Registry
from .._codegen.middle.autodiff import is_surrogate
from .._codegen.reference import namespace
from .._extension.project import Project
from .._testing import behaviour
from .._testing.references import Reference
from .._testing.samples import REFUSALS, Arguments, Case, is_float, mapped
from .._testing.values import Subject, check_call
from .loaded import Loaded, runnable

# A user's formula may cancel digits, as the library's are written not to.
_SLACK = 64

# Makes one check of a call. False if the call does not suit it.
Check = Callable[[Case, Arguments, str], bool | None]


def _reference(op: Op, registry: Registry) -> Reference | None:
    names = namespace()
    for each in references.references([op], registry):
        exec("\n    ".join([f"def {each.name}({each.parameters}):", *each.lines]), names)
    return names.get(references.reference_name(op.entry))


def _subject(op: Op, loaded: Loaded) -> Subject:
    """A call that we made up counts only if it lies within the formula's domain."""
    bare = Subject(loaded.function(op.entry), _reference(op, loaded.registry), [], _SLACK)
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


def _spelt(op: Op, args: Arguments) -> str:
    texts = mapped(lambda array: f"{array.dtype}{list(array.shape)}", np.ndarray, args)
    return ", ".join(f"{p.name}={text}" for p, text in zip(op.entry.params, texts, strict=True))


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


def _failure(op: Op, subject: Subject, dtypes: list[str], check: Check) -> str | None:
    suited, where = False, "making its arguments; the entry may need `samples`"
    try:
        for dtype in dtypes:
            calls = list(subject.calls(dtype))
            for case, args in calls:
                before, where = where, f"with {_spelt(op, args)}"
                suited |= check(case, args, dtype) is not False
                where = before
    except Exception as error:  # A reference may raise anything.
        kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
        lines = [line for line in f"{kind}{error}".splitlines() if line.strip()]
        return "\n".join([where, *lines])
    return None if suited else "no sample suits this check; give the entry `samples`"


def run_tests(project: Project, only: Sequence[str] | None) -> bool:
    """Prints a line for each check, and returns whether all passed."""
    loaded = Loaded.of(project, only)
    passed = failed = 0
    for op in loaded.chosen:
        subject = _subject(op, loaded)
        for title, dtypes, check in _checks(op, loaded, subject):
            failure = _failure(op, subject, dtypes, check)
            print(f"{'FAILED' if failure else 'ok':6} {op.entry.name}: {title}", flush=True)
            if failure and op.entry.backward and "central differences" in failure:
                failure += "\nIf that is on purpose, give the entry `surrogate: true`."
            if failure:
                print(textwrap.indent(failure, " " * 7))
            passed, failed = passed + (failure is None), failed + (failure is not None)
    print(f"{passed} passed, {failed} failed")
    return failed == 0
