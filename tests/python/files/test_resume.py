"""Training that is saved and resumed goes on as if it had not stopped."""

import io

import pytest
from devices import DEVICE
from stored import assert_same, saved

import gradsmith as gs

TRAINING = f"""
import numpy as np
gs.set_device({DEVICE!r})

def train(level, epochs, start, end):
    net = gs.nn.Sequential(
        gs.nn.Linear(4, 8), gs.nn.BatchNorm1D(8), gs.nn.Dropout(0.3), gs.nn.Linear(8, 8),
        gs.nn.Tanh(), gs.nn.Linear(8, 8),
    )
    net[5].weight = net[3].weight
    schedule = gs.optimizer.lr.LinearWarmup(gs.optimizer.lr.CosineAnnealingDecay(0.1, 9), 2, 0, 0.1)
    adam = gs.optimizer.Adam(schedule, parameters=net.parameters())
    if level == "O2":
        net, adam = gs.amp.decorate(net, adam, level="O2")
    scaler = gs.amp.GradScaler(level == "O2", 64.0, incr_every_n_steps=4)
    parts = dict(net=net, adam=adam)
    if start:
        state = gs.load(start)
        for key, part in parts.items():
            part.set_state_dict(state[key])
        scaler.load_state_dict(state["scaler"])
        gs.set_rng_state(state["rng"])
    rows = list(np.sin(np.arange(48, dtype="float32")).reshape(12, 4))
    loader = gs.io.DataLoader(rows, batch_size=4, shuffle=True)
    for _ in range(epochs):
        for x in loader:
            with gs.amp.auto_cast(level=level):
                loss = (net(x).astype("float32") - x[:, :1]).square().mean()
            scaler.scale(loss).backward()
            scaler.step(adam), scaler.update(), adam.clear_grad(), schedule.step()
    state = {{key: part.state_dict() for key, part in parts.items()}}
    gs.save(state | dict(scaler=scaler.state_dict(), rng=gs.get_rng_state()), end)
"""
RUNS = [("O0", "gs"), ("O2", "gs"), ("O2", "pdparams")]


def without_names(value):
    """An optimizer's keys count the layers that the process has made."""
    if isinstance(value, dict):
        return [without_names(item) for key, item in value.items() if key != "parameter_names"]
    return value


def test_a_run_resumed_in_a_new_process_is_the_same_bit_for_bit(tmp_path, run_python):
    here = {"gs": gs}
    exec(TRAINING, here)
    resumes = "others = [gs.nn.Linear(2, 2) for _ in range(11)] + [gs.nn.BatchNorm1D(2)]\n"
    for index, (level, suffix) in enumerate(RUNS):
        half = str(tmp_path / f"half{index}.{suffix}")
        for epochs, end in ((4, tmp_path / f"whole{index}"), (2, half)):
            gs.seed(index)
            here["train"](level, epochs, None, end)
        resumes += f"train({level!r}, 2, {half!r}, {str(tmp_path / f'resumed{index}')!r})\n"
    run_python(TRAINING + resumes)
    for index, (_, suffix) in enumerate(RUNS):
        whole, resumed = (gs.load(tmp_path / f"{run}{index}") for run in ("whole", "resumed"))
        assert_same(without_names(resumed), without_names(whole))
        half = gs.load(tmp_path / f"half{index}.{suffix}")
        assert not gs.equal_all(half["net"]["0.weight"], whole["net"]["0.weight"])


def test_the_random_state_repeats_what_followed_it():
    def draws():
        order = [int(each) for each in gs.io.DataLoader(range(20), shuffle=True, batch_size=None)]
        return [gs.randn([5]), gs.nn.functional.dropout(gs.ones([50])), order]

    gs.seed(2**64 - 1)
    gs.rand([3])
    stored = saved(gs.get_rng_state(), save_as_fp16=True)
    first = draws()
    assert draws()[2] != first[2]
    gs.seed(1)
    gs.set_rng_state(gs.load(io.BytesIO(stored)))
    assert_same(draws(), first)


@pytest.mark.parametrize(
    ("state", "error"),
    [(7, TypeError), ([{"seed": 1}], TypeError), ([{"seed": 1, "position": -1}], ValueError)],
)
def test_a_bad_random_state_changes_nothing(state, error):
    before = gs.get_rng_state()
    with pytest.raises(error, match="set_rng_state"):
        gs.set_rng_state(state)
    assert gs.get_rng_state() == before
