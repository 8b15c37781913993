"""Bad arguments raise the usual class, with a message that says what was wrong."""

import contextlib
import inspect
import math
import random
import re

import numpy as np
import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import to_tensor as T

# The call on a [2, 3] tensor, the error, and what its message holds after the op's name.
BAD_CALLS = [
    ("gs.exp()", TypeError, "'x'"),
    ("gs.exp('a')", TypeError, "'x'.*str"),
    ("gs.exp(None)", TypeError, "'x'.*None"),
    ("gs.exp(x, x=x)", TypeError, "'x' twice"),
    ("gs.exp(x, name=1)", TypeError, "'name'"),
    ("gs.add(x, [1])", TypeError, "'y'.*list"),
    ("gs.add(x, x.T)", ValueError, r"\[2, 3\].*\[3, 2\]"),
    ("gs.sum(x, axes=0)", TypeError, "'axes'.*axis"),
    ("gs.sum(x, 2)", IndexError, "2"),
    ("gs.sum(x, -3)", IndexError, "-3"),
    ("gs.sum(x, [0, -2])", ValueError, "ax[ie]s"),
    ("gs.sum(x, 1.0)", TypeError, "'axis'.*1.0"),
    ("gs.sum(x, True)", TypeError, "'axis'.*True"),
    ("gs.sum(x, 0, True)", TypeError, "'dtype'.*True"),
    ("gs.sum(x, keepdim='no')", TypeError, "'keepdim'"),
    ("gs.max(x[:0])", ValueError, ""),
    ("gs.argmax(x[:0], 0)", ValueError, ""),
    ("gs.argmax(x, dtype='float32')", TypeError, "float32"),
    ("gs.reshape(x, [-1], 1)", TypeError, "one list"),
    ("gs.reshape(x, [4, -1])", ValueError, r"\[4, -1\]"),
    ("gs.reshape(x, [-1, -1])", ValueError, "-1"),
    ("gs.reshape(x, [6] + [1] * 16)", ValueError, "16"),
    ("gs.transpose(x, [0, 0])", ValueError, ""),
    ("gs.transpose(x, [0])", ValueError, ""),
    ("gs.expand(x, [4, 3])", ValueError, r"\[4, 3\]"),
    ("gs.unsqueeze(x, 3)", IndexError, "3"),
    ("gs.flatten(x, 1, 0)", ValueError, ""),
    ("gs.concat([])", ValueError, ""),
    ("gs.concat([x, None])", TypeError, "None"),
    ("gs.concat([x, x.T])", ValueError, r"\[3, 2\]"),
    ("gs.stack([x, x[0]])", ValueError, r"\[3\]"),
    ("gs.split(x, 2, 1)", ValueError, "3"),
    ("gs.split(x, 0)", ValueError, "0"),
    ("gs.split(x, [1, 2])", ValueError, r"\[1, 2\]"),
    ("gs.matmul(x, x)", ValueError, r"\[2, 3\]"),
    ("gs.matmul(x, x[0, 0])", ValueError, "0-d"),
    ("gs.cast(x, 'uint16')", TypeError, "uint16"),
    ("gs.bitwise_and(x, x)", TypeError, "float32"),
    ("gs.where(x, x, x)", TypeError, "'condition'.*float32"),
    ("gs.zeros([2, -1])", ValueError, "-1"),
    ("gs.zeros([2**32, 2**32])", ValueError, "4294967296"),
    ("gs.zeros([2**50])", MemoryError, "bytes"),
    ("gs.rand([2], 'int32')", TypeError, "int32"),
    ("gs.uniform([2], min=1, max=0)", ValueError, ""),
    ("gs.randint(3, 3)", ValueError, "empty"),
    ("gs.randint(0, 300, dtype='int8')", ValueError, "int8"),
    ("F.relu(x.astype('int32'))", TypeError, "int32"),
    ("F.linear(x, x)", ValueError, r"\[2, 3\]"),
    ("F.mse_loss(x, x, 'all')", ValueError, "reduction"),
    ("F.cross_entropy(x, T([0, 3]))", IndexError, "3"),
    ("F.cross_entropy(x, T([0, -1]))", IndexError, "-1"),
    ("F.cross_entropy(x, T([0]))", ValueError, ""),
    ("F.cross_entropy(x, x)", (TypeError, ValueError), "soft_label"),
]


@pytest.mark.parametrize(("call", "error", "words"), BAD_CALLS, ids=[row[0] for row in BAD_CALLS])
def test_an_error_names_the_op_and_what_it_got(call, error, words):
    op = re.match(r"\w+\.(\w+)", call)[1]
    with pytest.raises(error, match=f"^{op}: .*{words}"):
        eval(call, {"gs": gs, "F": F, "T": T, "x": gs.ones([2, 3])})


def test_name_is_accepted_and_ignored():
    assert gs.exp(T(0.0), name="e").item() == 1
    with pytest.raises(TypeError, match="takes 4 arguments, got 5"):
        gs.scale(T(-1.0), 1, 0, True, "relu")  # Paddle's `act`, which must not pass for a name.


def test_a_plain_number_may_be_a_tensor_unless_it_needs_a_gradient(leaf):
    assert T(3.0).scale(T(2.0)).item() == 6
    with pytest.raises(TypeError, match=r"'scale'.*detach"):
        T(3.0).scale(leaf(2))


def awkward_values():
    shapes = [[], [0], [1], [3], [2, 3], [3, 2], [0, 3], [3, 0], [2, 0, 3], [1] * 16]
    shapes += [[2, 2, 3], [2, 2, 3, 1]]
    tensors = [gs.ones(shape, dtype) for shape in shapes for dtype in ("int64", "bool", "float16")]
    tensors += [T(np.ones(shape), stop_gradient=False) * 1 for shape in shapes for _ in range(5)]
    integers = [0, 1, -1, 2, 3, -3, 17, 2**62, 2**63 - 1, -(2**63)]
    numbers = [0, 1, -1, 0.5, 1e300, math.inf, math.nan]
    lists = [[], [0], [1, 0], [2, 3], [-1, 3], [1] * 17, [2**62, 4], [0, 2**62, 4], [-(2**63)]]
    return {
        "Tensor": tensors,
        "Tensor[]": [[], *([a, b] for a in tensors[::7] for b in (a, tensors[-30]))],
        "Scalar": numbers + integers[-2:],
        "float": numbers,
        "int": integers,
        "int[]": integers[:7] + lists,
        "float[]": [*numbers, [], [0.5, 2], [2, -1, 1]],
        "Padding": [*integers[:7], *lists, "SAME", "valid", ""],
        "bool": [False, True],
        "str": ["mean", "none", "", "NHWC"],
        "DType": ["bool", "int8", "float8_e4m3fn", "float64"],
    }


@pytest.mark.parametrize("name", gs.op_names())
def test_awkward_arguments_give_a_result_or_an_ordinary_error(name):
    op = getattr(gs, name, None) or getattr(F, name, None) or getattr(gs.Tensor, name)
    types = gs.op_info(name)["args"].values()
    parameters = list(inspect.signature(op).parameters.values())[: len(types)]
    values, chance = awkward_values(), random.Random(name)
    for _ in range(150):
        arguments = [
            parameter.default
            if parameter.default is not parameter.empty and chance.random() < 0.6
            else chance.choice(values[kind.rstrip("?")])
            for parameter, kind in zip(parameters, types, strict=True)
        ]
        result = None
        with contextlib.suppress(TypeError, ValueError, IndexError, MemoryError, ZeroDivisionError):
            result = op(*arguments)
        if isinstance(result, gs.Tensor) and not result.stop_gradient and not name.endswith("_"):
            inputs = [each for each in arguments if isinstance(each, gs.Tensor)]
            gs.grad(result, inputs or arguments[0], allow_unused=True)
