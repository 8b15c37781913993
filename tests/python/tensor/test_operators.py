"""Python's operators and protocols on tensors."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import to_tensor as T

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_operands_keep_their_sides(name):
    function = getattr(operator, f"__{name}__")
    a, b = np.array([1, 2, 8]), np.array([4, 2, 1])
    for left, right in [(T(a), T(b)), (a, T(b)), (T(a), b), (2, T(b)), (np.int8(2), T(b))]:
        result = function(left, right)
        assert isinstance(result, gs.Tensor)
        assert_array_equal(result.numpy(), function(np.asarray(left), np.asarray(right)))


@pytest.mark.parametrize("name", ARITHMETIC)
def test_augmented_assignment_is_in_place(name):
    function = getattr(operator, f"i{name}")
    a = np.array([3, 9], "float32" if name == "truediv" else "int64")
    x = T(a)
    view = x[:]
    assert function(x, 2) is x and x.inplace_version == 1
    assert_array_equal(view.numpy(), function(a, 2))


def test_unary_operators_follow_python():
    x = T([-2, 3])
    assert [each.tolist() for each in (-x, +x, abs(x), ~x)] == [[2, -3], [-2, 3], [2, 3], [1, -4]]
    assert (~T([True, False])).tolist() == [False, True]
    assert (~T([0, 5], "uint8")).tolist() == [255, 250]


def test_division_of_integers_follows_python():
    assert (T([-9, 9]) // T([4, -4])).tolist() == [-3, -3]
    assert (T([-9, 9]) % T([4, -4])).tolist() == [3, -3]
    with pytest.raises(ZeroDivisionError):
        T([7]) // T([0])
    with pytest.raises(ValueError, match="negative"):
        T([2]) ** -1


def test_comparing_with_a_list_is_refused_rather_than_false():
    with pytest.raises(TypeError, match="list"):
        operator.eq(T([1, 2]), [1, 2])
    assert operator.eq(T([1, 2]), None) is False


def test_a_foreign_operand_gets_its_turn():
    class Other:
        def __radd__(self, left):
            return "mine"

    assert T(1) + Other() == "mine"
    with pytest.raises(TypeError):
        T(1) + "text"


def test_a_tensor_hashes_by_identity():
    x, y = T([1, 2]), T([1, 2])
    assert {x: 1, y: 2}[y] == 2


def test_iteration_gives_views_of_the_rows():
    x = gs.zeros([3, 2])
    for number, row in enumerate(x):
        row += number
    assert [row.tolist() for row in reversed(x)] == [[2, 2], [1, 1], [0, 0]]
    assert 2 in x and 3 not in x
    with pytest.raises(TypeError, match="0-d"):
        iter(T(1))


@pytest.mark.parametrize("sequence", [[0.5], (0.5,)])
def test_a_tensor_does_not_repeat_a_list(sequence):
    for left, right in [(T([3]), sequence), (sequence, T([3]))]:
        with pytest.raises(TypeError, match="must be a tensor or a number"):
            left * right
