"""Sparse gradients of embeddings, and the steps that touch only their rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
from gradsmith import _C, nn
from gradsmith.optimizer import SGD, Adagrad, Adam, AdamW, Momentum

BATCHES = [[[3, 1], [3, 0]], [[7, 7], [2, 1]], [[0, 0], [0, 0]], [[5, 3], [9, 9]]]
OPTIMIZERS = {
    "sgd": lambda p: SGD(0.1, p),
    "sgd with decay": lambda p: SGD(0.1, p, weight_decay=0.1),
    "clipped sgd": lambda p: SGD(0.1, p, grad_clip=nn.ClipGradByGlobalNorm(0.5)),
    "momentum": lambda p: Momentum(0.1, parameters=p),
    "adagrad": lambda p: Adagrad(0.1, parameters=p),
    "adam": lambda p: Adam(0.1, parameters=p),
    "lazy adam": lambda p: Adam(0.1, parameters=p, lazy_mode=True),
    "lazy adamw": lambda p: AdamW(0.1, parameters=p, lazy_mode=True, amsgrad=True),
}


def table(sparse, rows=40):
    gs.seed(0)
    return nn.Embedding(rows, 3, padding_idx=0, sparse=sparse)


def backward(layer, ids):
    ids = gs.to_tensor(ids)
    (layer(ids).sin() + layer(ids[:1]).square()).sum().backward()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_gives_what_it_gives_with_dense_gradients(name):
    weights = []
    for layer in map(table, (True, False)):
        optimizer = OPTIMIZERS[name](layer.parameters())
        for ids in BATCHES:
            backward(layer, ids)
            backward(layer, BATCHES[0])
            optimizer.step()
            optimizer.clear_grad()
        weights.append(layer.weight.numpy())
    assert_allclose(*weights, 1e-5, 1e-6)


@pytest.mark.cpu_only("a GPU's gradient is dense")
@pytest.mark.parametrize("name", ["sgd", "adagrad", "lazy adam", "lazy adamw"])
def test_a_step_leaves_the_gradient_sparse(name):
    layer = table(True)
    backward(layer, BATCHES[0])
    OPTIMIZERS[name](layer.parameters()).step()
    assert sorted(_C._sparse_grad(layer.weight)[0].tolist()) == [0, 1, 1, 3, 3, 3]


def test_lazy_adam_stops_a_row_that_is_not_used():
    layer = table(True)
    optimizer = OPTIMIZERS["lazy adam"](layer.parameters())
    states = [layer.weight.numpy()]
    for ids in BATCHES[:2]:
        backward(layer, ids)
        optimizer.step()
        optimizer.clear_grad()
        states.append(layer.weight.numpy())
    assert [np.flatnonzero(each.any(1)).tolist() for each in np.diff(states, axis=0)] == [
        [1, 3],
        [1, 2, 7],
    ]


@pytest.mark.parametrize("use", ["plain", "tied", "hooked", "long"])
def test_the_gradient_reads_as_a_dense_one(use):
    found = []
    for layer in map(table, (True, False)):
        if use == "hooked":
            layer.weight.register_hook(lambda gradient: gradient * 2)
        for ids in BATCHES * (9 if use == "long" else 1):
            backward(layer, ids)
        if use == "tied":
            (layer(gs.to_tensor([4])) @ layer.weight.T).sum().backward()
        found.append(layer.weight.grad.numpy())
        backward(layer, BATCHES[0])
        layer.weight.clear_grad()
        assert_array_equal(layer.weight.grad, 0)
    assert_allclose(*found, 1e-5, 1e-6)


def test_writing_to_the_seed_or_the_indices_afterwards_changes_no_gradient():
    layer, ids, seed = table(True), gs.to_tensor([2, 5]), gs.ones([2, 3])
    nn.functional.embedding(ids, layer.weight, sparse=True).backward(seed)
    ids[0], seed[1] = 9, 7
    assert_array_equal(layer.weight.grad.sum(1)[[2, 5, 9]], [3, 3, 0])


def test_grad_and_second_derivatives_are_dense():
    weight = gs.randn([4, 2], "float64").requires_grad_()
    ids = gs.to_tensor([1, 1, 3])
    assert gs.autograd.gradcheck(
        lambda w: nn.functional.embedding(ids, w, sparse=True) ** 2, [weight], order=2
    )
    assert weight.grad is None


def test_a_gradient_that_is_held_follows_later_passes():
    layer, ids = table(sparse=True), gs.to_tensor([1])
    layer(ids).sum().backward()
    held = layer.weight.grad
    layer(ids).sum().backward()
    assert held[1].tolist() == [2, 2, 2]
    layer(ids).sum().backward()
    held.zero_()
    assert not layer.weight.grad.any()
