"""Random programs of views, in-place ops and assignments, against a NumPy model.

GRADSMITH_PROGRAMS=COUNT or COUNT:SEED sets how many programs the first test runs, and which. The
others run a fifth as many. A failure names the setting that repeats its program alone.
"""

import collections
import dataclasses
import os
import re

import numpy as np
import program_ops
import pytest
from hypothesis import given, note
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from programs import CUTTING_STEPS, STEPS, Program

import gradsmith as gs

COUNT, FIRST, *_ = map(int, (os.environ.get("GRADSMITH_PROGRAMS", "2000") + ":0").split(":"))
STALE = re.compile(r"(\w+) at \S+ saved .* and (\w+) at \S+ has since overwritten it")


def dot(gradients, directions):
    pairs = zip(gradients, directions, strict=True)
    return sum((each.numpy() * along).sum() for each, along in pairs if each is not None)


def check_values(program):
    for value in program.values:
        tensor, expected = value.tensor, value.real()
        assert tensor.shape == list(value.shape)
        assert np.all(np.abs(tensor.numpy() - expected) < 1e-8), "wrong values"
        assert tensor.inplace_version == value.memory.version
        assert tensor.stop_gradient != value.history.is_tracked


def differentiate(program, run):
    """What `run` returns, or None after a stale-tensor error that the model allows."""
    try:
        gradients = run()
    except RuntimeError as error:
        names = STALE.search(str(error))
        assert names and names.groups() in program.tape.excuses(program.origin), "a needless error"
        return None
    assert not program.tape.has_lost_a_needed_value(program.origin), "a missing error"
    return gradients


def check_slope(gradients, directions, expected):
    assert dot(gradients, directions) == pytest.approx(expected, 1e-8, 1e-8), "a wrong gradient"


def check_first_order(program):
    leaves = program.leaves
    if not differentiate(program, lambda: program.total.backward() or True):
        assert all(each.grad is None for each in leaves)
        return "stale"
    check_slope([each.grad for each in leaves], program.directions, program.slope)
    return "right"


def check_second_order(program):
    leaves = program.leaves
    # The squares give each slope a history.
    total = program.total + sum((each * each).sum() for each in leaves)
    slopes = differentiate(program, lambda: gs.grad(total, leaves, create_graph=True))
    if slopes is None:
        return "stale"
    curvatures = gs.grad(slopes, leaves, [gs.to_tensor(each) for each in program.directions])
    ahead, behind = (Program(program.seed, cuts=False, shift=each) for each in (1e-6, -1e-6))
    if not len(ahead.log) == len(behind.log) == len(program.log):
        return "at a margin"
    pairs = zip(program.directions, program.second_directions, strict=True)
    expected = (ahead.slope - behind.slope) / 2e-6 + 2 * sum((a * b).sum() for a, b in pairs)
    assert dot(curvatures, program.second_directions) == pytest.approx(expected, 1e-5, 1e-5)
    return "right"


def check_watched_view(program):
    view = program.watched
    if view is None:
        return "no view"
    inputs = [*program.leaves, view.tensor]
    gradients = differentiate(program, lambda: gs.grad(program.total, inputs, allow_unused=True))
    if gradients is None:
        return "stale"
    check_slope(gradients, [*program.directions, view.nudge], program.slope)
    if gradients[-1] is None:
        assert not program.hooked
        return "unused"
    assert_array_equal(program.hooked, [gradients[-1].numpy()], strict=True)
    return "right"


def outcomes(check, count, first=FIRST, **options):
    """The share of the programs that ends in each way."""
    tally = collections.Counter()
    for seed in range(first, first + max(count, 1)):
        program = None
        try:
            program = Program(seed, **options)
            check_values(program)
            tally[check(program)] += 1
        except Exception as error:
            listing = "\n".join(program.log if program else [])
            raise AssertionError(f"{error}\nGRADSMITH_PROGRAMS=1:{seed}\n{listing}") from error
    print(dict(tally))
    return collections.Counter({key: each / tally.total() for key, each in tally.items()})


def test_a_program_gives_the_right_gradient_or_a_justified_stale_error():
    shares = outcomes(check_first_order, COUNT)
    assert COUNT < 1000 or (shares["right"] > 0.6 and shares["stale"] > 0.08)


@given(st.integers(0, 2**32), st.lists(st.sampled_from([*STEPS, *CUTTING_STEPS]), min_size=1))
def test_any_order_of_steps_gives_the_right_gradient(seed, plan):
    program = Program(seed, plan=plan[:24])
    note("\n".join(program.log))
    check_values(program)
    check_first_order(program)


def test_a_program_gives_the_right_second_derivative():
    shares = outcomes(check_second_order, COUNT // 5, cuts=False)
    assert COUNT < 1000 or shares["right"] > 0.6


def test_a_view_that_writes_miss_gets_the_gradient_of_all_its_uses():
    shares = outcomes(check_watched_view, COUNT // 5, watches=True)
    assert COUNT < 1000 or shares["right"] > 0.4


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("scale", {"attributes": (0.75, 0.5001)}, "wrong values"),
        ("sin", {"model": lambda a: np.sin(a.real) + 1j * a.imag}, "a wrong gradient"),
        ("multiply", {"needs": ("", "")}, "a needless error"),
        ("add", {"needs": ("r", "r")}, "a missing error"),
    ],
)
def test_the_check_notices_a_planted_disagreement(name, change, complaint, monkeypatch):
    planted = dataclasses.replace(program_ops.ELEMENTWISE[name], **change)
    monkeypatch.setitem(program_ops.ELEMENTWISE, name, planted)
    with pytest.raises(AssertionError, match=f"^{complaint}"):
        outcomes(check_first_order, 2000, first=0)


def test_the_check_notices_an_assignment_that_loses_its_history(monkeypatch):
    store = Program.store

    def store_without_history(self, a, index, b):
        store(self, a, index, dataclasses.replace(b, tensor=b.tensor.detach() + 0 * b.tensor))

    monkeypatch.setattr(Program, "store", store_without_history)
    with pytest.raises(AssertionError, match=r"^a wrong gradient"):
        outcomes(check_first_order, 2000, first=0)
