"""The error for an overwritten tensor names the op and line of both the saver and the writer."""

import operator
import re

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn
from gradsmith import to_tensor as T

WRITES = [
    ("add_", lambda w: operator.iadd(w, 1)),
    ("subtract_", lambda w: operator.isub(w[0], w[1])),
    ("multiply_", lambda w: operator.imul(w.detach(), 2)),
    ("divide_", lambda w: operator.itruediv(w.data, 2)),
    ("pow_", lambda w: operator.ipow(w, 2)),
    ("setitem", lambda w: operator.setitem(w, 0, 5)),
    ("setitem", lambda w: operator.setitem(w, np.s_[:, 1:], T([5]))),
    ("setitem", lambda w: operator.setitem(w, [1, 0], np.ones(2))),
    ("setitem", lambda w: operator.setitem(w, w > 0, 5)),
    ("set_value", lambda w: w.set_value(np.ones([2, 2], "float32"))),
    ("set_value", lambda w: w.set_value(gs.ones([2, 2]))),
    ("set_value", lambda w: setattr(w, "data", gs.ones([2, 2]))),
    ("zero_", lambda w: w.zero_()),
    ("fill_", lambda w: w.T.fill_(1)),
    ("copy_", lambda w: w.copy_(gs.ones([2, 2], "int32"))),
    ("relu_", lambda w: F.relu_(w)),
    ("matmul_", lambda w: w.matmul_(w)),
    ("masked_fill_", lambda w: w.masked_fill_(w > 0, 0)),
    ("scatter_", lambda w: w.scatter_(T([0]), gs.ones([1, 2]))),
    ("index_put_", lambda w: w.index_put_([T([0])], gs.ones([2]))),
    ("index_add_", lambda w: w.index_add_(T([0]), 0, gs.ones([1, 2]))),
    (r"\w*uniform_", lambda w: w.uniform_()),
    (r"\w+", lambda w: nn.initializer.Constant(1)(w)),
    (r"\w*(sgd|step)\w*", lambda w: gs.optimizer.SGD(0.1, [w]).step()),
    (r"\w*(adam|step)\w*", lambda w: gs.optimizer.Adam(parameters=[w]).step()),
]


@pytest.mark.parametrize(("op", "write"), WRITES, ids=[op for op, _ in WRITES])
def test_every_kind_of_write_is_named(op, write, site):
    w = nn.Parameter(gs.ones([2, 2]))
    w.backward()
    y = w.sin()
    with gs.no_grad():
        write(w)
    with pytest.raises(RuntimeError, match=f"sin at .* and {site(op, write)} has since"):
        y.backward()


@pytest.mark.parametrize(
    ("op", "save"),
    [
        ("multiply", lambda x, kept: x * kept),
        ("matmul", lambda x, kept: kept @ x),
        ("multiply_", lambda x, kept: operator.imul((x * 1)[0], kept[0])),
        ("linear", lambda x, kept: F.linear(x, kept, x[0])),
        ("linear", lambda x, kept: nn.Linear(2, 2)(kept)),
        ("multiply", lambda x, kept: gs.autograd.recompute(lambda: (kept * x).sin())),
    ],
)
def test_the_op_that_saved_is_named_as_it_was_called(op, save, site, leaf):
    kept = gs.ones([2, 2])
    y = save(leaf(np.eye(2), "float32"), kept)
    kept.zero_()
    with pytest.raises(RuntimeError, match=f"{site(op, save)} saved .* zero_ at "):
        y.backward()


@pytest.mark.parametrize(
    ("op", "save"),
    [
        ("getitem", lambda x, index: x[index]),
        ("setitem", lambda x, index: operator.setitem(y := x * 1, index, x[0]) or y),
        ("scatter_", lambda x, index: (x * 1).scatter_(index, x[:1])),
        ("index_select", lambda x, index: x.index_select(index)),
        ("cross_entropy", lambda x, index: F.cross_entropy(x[:1], index)),
    ],
)
def test_a_reused_index_is_either_named_or_was_copied(op, save, site, leaf):
    x, index = leaf([[1, 2], [3, 4]]), T([1])
    (expected,) = gs.grad(save(x, index), x)
    y = save(x, index)
    index.zero_()
    try:
        assert gs.grad(y, x)[0].tolist() == expected.tolist()
    except RuntimeError as error:
        assert re.search(f"{site(op, save)} saved .* zero_ at ", str(error))


def test_a_custom_layer_is_named_by_its_class_at_the_line_that_applied_it(site, leaf, custom):
    def run():
        y = layer(h := leaf([1]) * 1)
        h += 1
        y.backward()

    layer = custom(lambda ctx, x: ctx.save_for_backward(x) or x * 1, None)
    with pytest.raises(RuntimeError, match=f"{site('Custom', run, 1)} .* {site('add_', run, 2)}"):
        run()
