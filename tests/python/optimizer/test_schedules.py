"""The schedules, against values worked out from their definitions."""

import json
from math import exp

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.optimizer import lr

CASES = [
    (lambda: lr.NoamDecay(16, 4, 8), [0, 0.25, 0.5, 0.75, 1, 2 / 5**0.5]),
    (lambda: lr.PiecewiseDecay([1, 3], [5, 3, 2]), [5, 3, 3, 2, 2]),
    (lambda: lr.NaturalExpDecay(2, 0.5), [2, 2 * exp(-0.5), 2 * exp(-1), 2 * exp(-1.5)]),
    (lambda: lr.InverseTimeDecay(6, 0.5), [6, 4, 3, 2.4]),
    (lambda: lr.PolynomialDecay(10, 3, 1, 2), [10, 5, 2, 1, 1]),
    (lambda: lr.PolynomialDecay(12, 2, 0, cycle=True), [12, 6, 0, 3, 0, 2, 0]),
    (lambda: lr.LinearWarmup(7, 2, 1, 5), [1, 3, 7, 7]),
    (lambda: lr.LinearWarmup(lr.ExponentialDecay(8, 0.5), 2, 0, 8), [0, 4, 8, 4, 2]),
    (lambda: lr.MultiStepDecay(8, [1, 3], 0.5), [8, 4, 4, 2, 2]),
    (lambda: lr.StepDecay(8, 2, 0.5, last_epoch=0), [8, 4, 4, 2]),
    (lambda: lr.LambdaDecay(2, lambda t: t * t), [0, 2, 8, 18]),
    (lambda: lr.MultiplicativeDecay(2, lambda t: t), [2, 2, 4, 12, 48]),
    (lambda: lr.CosineAnnealingDecay(5, 3, 1), [5, 4, 2, 1, 2, 4, 5]),
    (lambda: lr.CosineAnnealingWarmRestarts(5, 3, eta_min=1), [5, 4, 2, 5, 4]),
    (lambda: lr.CosineAnnealingWarmRestarts(4, 1, 3), [4, 4, 3, 1, 4]),
    (lambda: lr.OneCycleLR(8, 8, 2, 0, 0.5, "linear"), [4, 16 / 3, 20 / 3, 8, 6, 4, 2, 0, 0]),
    (lambda: lr.OneCycleLR(8, 8, 2, 0, 0.375, three_phase=True), [4, 6, 8, 6, 4, 3, 1, 0]),
    (lambda: lr.OneCycleLR(8, 4, 2, 0, 0.25), [8, 6, 2, 0]),
    (lambda: lr.CyclicLR(1, 7, 2, 3), [1, 4, 7, 5, 3, 1, 4]),
    (lambda: lr.CyclicLR(1, 5, 1, mode="triangular2"), [1, 5, 1, 3, 1, 2]),
    (lambda: lr.CyclicLR(0, 8, 1, mode="exp_range", exp_gamma=0.5), [0, 4, 0, 1]),
    (lambda: lr.CyclicLR(0, 6, 1, scale_fn=lambda cycle: 1 / cycle), [0, 6, 0, 3, 0, 2]),
    (lambda: lr.LinearLR(6, 2), [2, 4, 6, 6]),
]
cases = pytest.mark.parametrize(
    ("make", "rates"), CASES, ids=[type(m()).__name__ for m, _ in CASES]
)


def run(schedule, count):
    rates = [schedule()]
    for _ in range(count - 1):
        schedule.step()
        rates.append(schedule())
    return pytest.approx(rates)


@cases
def test_a_schedule_gives_its_rates_in_turn_and_by_epoch(make, rates):
    schedule = make()
    first = schedule.last_epoch
    assert run(schedule, len(rates)) == rates
    schedule.step(first + 1)
    assert schedule() == pytest.approx(rates[1])


@cases
def test_a_schedule_resumes_from_its_state(make, rates):
    old, new = make(), make()
    run(old, 3)
    new.set_state_dict(json.loads(json.dumps(old.state_dict())))
    assert run(new, len(rates) - 2) == rates[2:]


def test_warm_restarts_take_fractions_of_an_epoch():
    schedule = lr.CosineAnnealingWarmRestarts(4, 1)
    schedule.step(2.5)
    assert schedule() == pytest.approx(2)


@pytest.mark.parametrize(
    ("settings", "metrics", "rates"),
    [
        ({"patience": 1}, [5, 5, 4, 4, 4, 4, 4], [8, 8, 8, 8, 4, 4, 2]),
        ({"cooldown": 1, "min_lr": 3}, [1, 1, 1, 1, 1, 1], [8, 4, 4, 3, 3, 3]),
        ({"mode": "max", "threshold": 1, "threshold_mode": "abs"}, [10, 11, 12], [8, 4, 4]),
        ({"threshold": 0.1}, [-10, -10.5, -12], [8, 4, 4]),
        ({"patience": 1}, [np.nan, 3, 2, 1], [8, 8, 8, 8]),
    ],
)
def test_a_plateau_cuts_the_rate_across_restarts(settings, metrics, rates):
    state, seen = None, []
    for metric in metrics:
        schedule = lr.ReduceOnPlateau(8, **{"factor": 0.5, "patience": 0} | settings)
        schedule.set_state_dict(state or schedule.state_dict())
        schedule.step(gs.to_tensor([metric]))
        state = json.loads(json.dumps(schedule.state_dict()))
        seen.append(schedule())
    assert seen == rates


def test_a_subclass_adds_to_the_state(capsys):
    class Halving(lr.LRScheduler):
        def get_lr(self):
            self.calls = getattr(self, "calls", 0) + 1
            return self.base_lr / 2**self.last_epoch

        def state_keys(self):
            self.keys = ["last_epoch", "last_lr", "calls"]

    schedule = Halving(4, verbose=True)
    schedule.step()
    assert schedule.state_dict() == {"last_epoch": 1, "last_lr": 2, "calls": 2}
    assert "2.0 at epoch 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda s: s.step(9), ValueError),
        (lambda s: s.step(-1), ValueError),
        (lambda s: s.set_state_dict({"last_epoch": 3, "last_lr": 1}), ValueError),
        (lambda s: s.set_state_dict(s.state_dict() | {"last_lr": "1"}), TypeError),
        (
            lambda s: s.set_state_dict({"last_epoch": 3, "last_lr": 1, "LinearWarmup_LR": {}}),
            ValueError,
        ),
    ],
)
def test_a_refused_call_changes_nothing(call, error):
    schedule = lr.LinearWarmup(lr.OneCycleLR(1, 4), 2, 0, 1)
    before = schedule.state_dict()
    with pytest.raises(error):
        call(schedule)
    assert schedule.state_dict() == before


@pytest.mark.parametrize(
    ("make", "error", "name"),
    [
        (lambda: lr.StepDecay(-1, 2), ValueError, "learning_rate"),
        (lambda: lr.StepDecay(1, 2.5), TypeError, "step_size"),
        (lambda: lr.ExponentialDecay(1, 2), ValueError, "gamma"),
        (lambda: lr.MultiStepDecay(1, [3, 2]), ValueError, "milestones"),
        (lambda: lr.PiecewiseDecay([1], [1]), ValueError, "values"),
        (lambda: lr.LambdaDecay(1, 2), TypeError, "lr_lambda"),
        (lambda: lr.LinearWarmup(1, 2, 1, 0), ValueError, "end_lr"),
        (lambda: lr.OneCycleLR(1, 9, phase_pct=0.5, three_phase=True), ValueError, "phase_pct"),
        (lambda: lr.CyclicLR(0, 1, 2, mode="square"), ValueError, "mode"),
        (lambda: lr.ReduceOnPlateau(1).step(gs.ones([2])), TypeError, "metrics"),
    ],
)
def test_bad_settings_are_refused_by_name(make, error, name):
    with pytest.raises(error, match=f"'{name}'"):
        make()
