"""PyTorch's spellings for training mean what they mean there."""

import pytest

from gradsmith import optimizer

OPTIMIZERS = [getattr(optimizer, name) for name in optimizer.__all__ if name != "lr"]
OPTIMIZERS.remove(optimizer.Optimizer)


@pytest.fixture
def p(leaf):
    return leaf([1.0, 2.0])


@pytest.fixture
def sgd(p):
    return optimizer.SGD(0.5, parameters=[p])


def test_zero_grad_makes_a_step_skip_an_unused_parameter(p):
    momentum = optimizer.Momentum(0.5, momentum=0.5, parameters=[p])
    p.sum().backward()
    momentum.step()
    momentum.zero_grad()
    momentum.step()
    assert p.grad is None and p.tolist() == [0.5, 1.5]


def test_zero_grad_can_keep_zeros(p, sgd):
    p.sum().backward()
    sgd.zero_grad(set_to_none=False)
    assert p.grad.tolist() == [0, 0]


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_load_state_dict_restores(kind, p):
    old, new = (kind(0.5, parameters=[p]) for _ in range(2))
    old.set_lr(0.25)
    assert new.load_state_dict(old.state_dict()) == ([], [])
    assert new.get_lr() == 0.25
