"""What the back end asks of the CUDA runtime, as its stand-in counts it."""

import itertools

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.nn.functional import cross_entropy


class Model(gs.nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = self.create_parameter([20, 8])
        self.body = gs.nn.Sequential(gs.nn.Linear(8, 16), gs.nn.ReLU(), gs.nn.Linear(16, 8))
        self.head = gs.nn.Linear(8, 4)

    def forward(self, tokens):
        x = self.table[tokens].mean(1)
        x = x + gs.autograd.recompute(self.body, x) * gs.bernoulli(gs.full_like(x, 0.9))
        x[:, [0, 1]] = 0
        return self.head(x.softmax(-1) - x.max(-1, keepdim=True))


def step(model, optimizer, rng, scaler=None, dtype=None):
    tokens = gs.to_tensor(rng.integers(20, size=(6, 3)), place="gpu")
    labels = gs.to_tensor(rng.integers(4, size=6)).cuda()
    with gs.amp.auto_cast(dtype is not None, dtype=dtype or "float16"):
        loss = cross_entropy(model(tokens), labels)
    if scaler is None:
        loss.backward()
        optimizer.step()
    else:
        scaler.scale(loss).backward()
        scaler.minimize(optimizer)
    optimizer.clear_grad()
    return loss


@pytest.mark.parametrize("dtype", [None, "bfloat16"])
@pytest.mark.parametrize("optimizer_class", [gs.optimizer.SGD, gs.optimizer.Adam])
def test_a_training_step_never_waits(emulation, rng, optimizer_class, dtype):
    model = Model().to("gpu")
    optimizer = optimizer_class(parameters=model.parameters())
    waits = emulation.emulation_waits()
    losses = [step(model, optimizer, rng, dtype=dtype) for _ in range(3)]
    assert emulation.emulation_waits() == waits
    assert np.isfinite(losses[-1].item()) and emulation.emulation_waits() > waits


def test_a_scaler_waits_as_much_as_one_read_however_many_parameters_there_are(emulation, rng):
    model = Model().to("gpu")
    optimizer = gs.optimizer.Adam(parameters=model.parameters())
    before = emulation.emulation_waits()
    model.table.tolist()
    after_read = emulation.emulation_waits()
    step(model, optimizer, rng, gs.amp.GradScaler(init_loss_scaling=8.0), "float16")
    assert emulation.emulation_waits() - after_read == after_read - before


def test_a_fused_op_and_its_gradient_are_one_launch_each(emulation):
    x = gs.to_tensor(np.ones(100), place="gpu", stop_gradient=False)
    seed = gs.ones_like(x)
    before = emulation.emulation_launches()
    y = gs.nn.functional.gelu(x)
    assert emulation.emulation_launches() == before + 1
    gs.grad(y, x, seed)
    assert emulation.emulation_launches() == before + 2


def test_the_failure_of_any_call_is_reported_and_can_be_recovered_from(emulation, capfd):
    def work():
        x = gs.arange(6.0).reshape([2, 3]).cuda()
        x[[0, 0]] = (x @ x.T).cuda(1).cuda(0).sum()
        total = x[x > 3].sum().item()
        gs.device.empty_cache(), gs.device.memory_reserved(), gs.device.cuda.get_device_name()
        return total

    assert work() == 258
    for number in itertools.count(1):
        emulation.emulation_fail_call(number)
        try:
            work()
            report = ""
        except RuntimeError as error:
            report = str(error)
        if emulation.emulation_fail_call(0) > 0:
            break
        # A call that frees something cannot raise, and is logged.
        assert " failed: " in report + capfd.readouterr().err, number
        assert work() == 258
    assert number > 100
