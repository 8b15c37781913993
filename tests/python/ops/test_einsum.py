"""Random equations against NumPy's einsum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gradsmith as gs


@st.composite
def equations(draw):
    sizes = {letter: draw(st.sampled_from([2, 3, 1, 0])) for letter in "aBcd"}
    terms, shapes, dotted = [], [], False
    for _ in range(draw(st.integers(1, 4))):
        letters = draw(st.text("aBcd", max_size=3))
        shrunk = draw(st.sets(st.sampled_from("aBcd"), max_size=1))
        shape = [1 if letter in shrunk else sizes[letter] for letter in letters]
        if draw(st.booleans()):
            at, dotted = draw(st.integers(0, len(letters))), True
            letters = f"{letters[:at]}...{letters[at:]}"
            shape[at:at] = draw(st.sampled_from([[], [2], [1], [3, 1], [3, 2]]))
        terms.append(letters)
        shapes.append(shape)
    equation = ",".join(terms)
    if draw(st.booleans()):
        kept = draw(st.permutations(sorted(set(equation) & set(sizes))))[draw(st.integers(0, 3)) :]
        equation += "->" + "".join(kept) + "..." * dotted
    return equation, shapes


@given(equations())
def test_any_equation_matches_numpy(problem):
    equation, shapes = problem
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape) for shape in shapes]
    result = gs.einsum(equation, *map(gs.to_tensor, arrays))
    expected = np.einsum(equation, *arrays)
    assert result.shape == list(expected.shape)
    assert_allclose(result.numpy(), expected, 1e-12, 1e-12)


def test_the_operands_may_be_one_list():
    x = gs.arange(3)
    assert gs.einsum("i,i", [x, x]).item() == gs.einsum("i,i", x, x, name="dot").item() == 5
    assert [grid.shape for grid in gs.meshgrid([x, x[:2]])] == [[3, 2]] * 2
    with pytest.raises(TypeError, match="no argument 'operands'"):
        gs.einsum("i", operands=[x])
    with pytest.raises(TypeError, match="item 1 is"):
        gs.einsum("i,i", x, 3)


def test_the_result_is_never_a_view_of_an_operand():
    x = gs.ones([2, 2])
    gs.einsum("ij->ji", x).zero_()
    assert x.all()


def test_a_chain_starts_with_its_smallest_product():
    """From the left, this one would make a matrix of 10**12 elements."""
    x = gs.ones([1], "float64").expand([10**6])
    assert gs.einsum("i,j,j->i", x, x, x)[0].item() == 10**6


@pytest.mark.parametrize(
    ("equation", "text"),
    [
        ("ij", "names 1 operands, got 2"),
        ("ij,j", "'j' does not fit an operand of shape"),
        ("ij,jk", "'j' has the sizes 3 and 2"),
        ("ii,jk", "'i' has the sizes 2 and 3"),
        ("ij,ij->k", "'k' must stand there once"),
        ("ij,ij->ii", "'i' must stand there once"),
        ("i.j,ij", "letters and at most one"),
        ("......,ij", "letters and at most one"),
        ("é,ij", "letters and at most one"),
    ],
)
def test_a_bad_equation_is_refused(equation, text):
    with pytest.raises(ValueError, match=f"einsum.*{text}"):
        gs.einsum(equation, gs.ones([2, 3]), gs.ones([2, 3]))
