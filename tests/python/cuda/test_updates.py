"""An optimizer applies no gradient while a fault is pending, as if the call had raised at once."""

import contextlib
from functools import partial

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import optimizer as optimizers
from gradsmith.nn.functional import cross_entropy

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(4, 3)
GOOD, BAD = [0, 1, 1, 0], [0, 1, 7, 0]
RULES = {
    "SGD": partial(optimizers.SGD, weight_decay=0.1),
    "Momentum": optimizers.Momentum,
    "Adam": partial(optimizers.Adam, grad_clip=gs.nn.ClipGradByGlobalNorm(0.1)),
    "AMSGrad": partial(optimizers.Adam, amsgrad=True),
    "AdamW": partial(optimizers.AdamW, multi_precision=True),
    "RMSProp": partial(optimizers.RMSProp, centered=True),
    "Adagrad": optimizers.Adagrad,
}


class Training:
    def __init__(self, rule, place="gpu", dtype="float32"):
        self.weight = gs.to_tensor(X[:3, :2], dtype, place=place, stop_gradient=False)
        self.optimizer = RULES[rule](0.1, parameters=[self.weight])

    def step(self, labels, loss_place="gpu"):
        self.optimizer.clear_grad()
        logits = gs.to_tensor(X, place=self.weight.place) @ self.weight.astype("float32")
        cross_entropy(logits.to(loss_place), gs.to_tensor(labels, place=loss_place)).backward()
        self.optimizer.step()

    def values(self):
        state = self.optimizer.state_dict()
        state |= state.pop("master_weights", {}) | {"weight": self.weight}
        return {key: each.tolist() for key, each in state.items() if isinstance(each, gs.Tensor)}


def raise_the_fault():
    with pytest.raises(IndexError, match="label 7"):
        gs.device.synchronize()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("rule", RULES)
def test_steps_between_a_fault_and_its_error_change_nothing(rule, dtype):
    faulty, clean = Training(rule, dtype=dtype), Training(rule, dtype=dtype)
    clean.step(GOOD)
    for labels in (GOOD, BAD, GOOD):
        faulty.step(labels)
    raise_the_fault()
    before = clean.values()
    assert faulty.values() == before
    faulty.step(GOOD)
    clean.step(GOOD)
    assert faulty.values() == clean.values() != before


def test_adam_does_not_count_skipped_steps():
    faulty, clean = Training("Adam"), Training("Adam")
    for _ in range(2):
        faulty.step(BAD)
        raise_the_fault()
        faulty.step(GOOD)
        clean.step(GOOD)
    assert faulty.weight.tolist() == clean.weight.tolist()


def test_a_fault_that_numpy_swallowed_is_still_pending():
    training = Training("SGD")
    training.step(BAD)
    with contextlib.suppress(IndexError):
        np.array_equal(training.weight.detach(), X)
    training.step(GOOD)
    raise_the_fault()
    assert training.weight.tolist() == X[:3, :2].tolist()


def test_a_fault_follows_its_gradient_to_another_gpu(second_gpu):
    faulty, clean = Training("Adam", second_gpu), Training("Adam", second_gpu)
    clean.step(GOOD)
    gs.device.synchronize()
    faulty.step(BAD)
    raise_the_fault()
    faulty.step(GOOD)
    assert faulty.values() == clean.values()


def test_an_update_that_is_not_in_place_is_computed_all_the_same():
    ones = gs.ones([2]).cuda()
    cross_entropy(ones.unsqueeze(0), gs.to_tensor([7], place="gpu"))
    result = gs._C._sgd(ones, ones, 0.25, 0.0)
    raise_the_fault()
    assert result.tolist() == [0.75, 0.75]
