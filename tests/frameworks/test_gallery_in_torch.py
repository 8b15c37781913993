"""Every fused op of the gallery passes PyTorch's own checks of an operator."""

import numpy as np
import pytest
import torch


@pytest.fixture(scope="module")
def ops(load_gallery):
    return load_gallery("torch")


@pytest.fixture
def op(ops, code):
    """The op, with the same random numbers in every call."""
    function = getattr(ops, code.entry.name)
    return lambda *args: (torch.manual_seed(0), function(*args))[1]


@pytest.fixture
def args(sample):
    def converted(array):
        return torch.tensor(array, requires_grad=array.dtype.kind == "f")

    return [converted(each) if isinstance(each, np.ndarray) else each for each in sample]


def listed(results):
    return list(results) if isinstance(results, tuple) else [results]


def leaves_of(args):
    return [each for each in args if torch.is_tensor(each) and each.requires_grad]


def with_gradients(function, args):
    results = listed(function(*args))
    live = [each for each in results if each.requires_grad]
    seeds = [torch.linspace(-1, 2, y.numel(), dtype=y.dtype).view(y.shape) for y in live]
    gradients = torch.autograd.grad(live, leaves_of(args), seeds) if live else []
    return [each.double() for each in (*results, *gradients)]


def test_values_are_those_of_the_reference(op, args, sample, reference):
    if reference is None:
        pytest.skip("it draws random numbers")
    for found, expected in zip(listed(op(*args)), listed(reference(*sample)), strict=True):
        tolerance = 1e-9 if found.dtype == torch.float64 else 1e-6
        np.testing.assert_allclose(found.detach().double(), expected, tolerance, tolerance)


def test_opcheck(ops, code, args):
    assert set(torch.library.opcheck(getattr(ops, code.entry.name), tuple(args)).values()) == {
        "SUCCESS"
    }


def test_gradcheck_and_gradgradcheck(op, code, args):
    if not code.is_differentiable:
        assert not any(each.requires_grad for each in listed(op(*args)))
        return
    if code.entry.surrogate:
        # Finite differences see the rounding, so they check the gradient's own derivative.
        def function(*args):
            return torch.autograd.grad(op(*args).sum(), args[0], create_graph=True)[0] * args[1]
    else:
        function = op
    assert torch.autograd.gradcheck(function, args, check_forward_ad=not code.entry.surrogate)
    assert torch.autograd.gradgradcheck(function, args, fast_mode=True)


def test_any_strides_give_the_same(op, args):
    def reversed_with_gaps(x):
        order = list(reversed(range(x.ndim)))
        spaced = torch.stack([x.detach().permute(order)] * 2, -1)[..., 1].permute(order)
        return spaced.requires_grad_(x.requires_grad)

    def transposed(x):
        order = list(reversed(range(x.ndim)))
        return x.detach().permute(order).contiguous().permute(order).requires_grad_(x.requires_grad)

    for layout in (reversed_with_gaps, transposed):
        strided = [layout(each) if torch.is_tensor(each) else each for each in args]
        torch.testing.assert_close(with_gradients(op, strided), with_gradients(op, args))


def test_vmap_over_each_input_is_a_loop_with_the_same_gradients(op, args):
    for position in (i for i, each in enumerate(args) if torch.is_tensor(each)):
        first = args[position].detach()
        other = first * 0.9 if first.is_floating_point() else first.flip(-1)
        batch = torch.stack([first, other, first], -1).requires_grad_(first.is_floating_point())
        given = [*args[:position], batch, *args[position + 1 :]]
        axes = tuple(-1 if i == position else None for i in range(len(args)))

        def looped(*given, at=position):
            calls = [listed(op(*given[:at], x, *given[at + 1 :])) for x in given[at].unbind(-1)]
            return tuple(map(torch.stack, zip(*calls, strict=True)))

        mapped = torch.vmap(op, axes, randomness="same")
        torch.testing.assert_close(with_gradients(mapped, given), with_gradients(looped, given))


def test_per_example_gradients_and_hessians_are_those_of_autograd(op, code, args):
    if not code.is_differentiable:
        pytest.skip("it has no gradient")
    positions = tuple(
        i for i, each in enumerate(args) if torch.is_tensor(each) and each.requires_grad
    )

    def loss(*args):
        return sum(each.sin().sum() for each in listed(op(*args)))

    batch = torch.stack([args[0], args[0] * 0.9]).detach().requires_grad_()
    axes = (0, *[None] * (len(args) - 1))
    found = torch.vmap(torch.func.grad(loss, positions), axes, randomness="same")(batch, *args[1:])
    for index, x in enumerate(batch):
        expected = torch.autograd.grad(loss(x, *args[1:]), leaves_of([x, *args[1:]]))
        torch.testing.assert_close(tuple(each[index] for each in found), expected)

    def of_first(x):
        return loss(x, *args[1:])

    hessian = torch.func.jacfwd(torch.func.jacrev(of_first), randomness="same")(args[0])
    torch.testing.assert_close(hessian, torch.autograd.functional.hessian(of_first, args[0]))


def test_a_write_to_any_tensor_raises_or_changes_no_gradient(op, code, args):
    if not code.is_differentiable:
        pytest.skip("it has no gradient")
    expected, refusals = with_gradients(op, args)[len(code.entry.outputs) :], 0
    count = sum(map(torch.is_tensor, args)) + len(code.entry.outputs)
    for victim in range(count):
        copies = [each.clone() if torch.is_tensor(each) else each for each in args]
        results = listed(op(*copies))
        seeds = [torch.linspace(-1, 2, y.numel(), dtype=y.dtype).view(y.shape) for y in results]
        [*filter(torch.is_tensor, copies), *results][victim].detach().zero_()
        try:
            found = torch.autograd.grad(results, leaves_of(args), seeds)
        except RuntimeError as error:
            assert "modified by an inplace operation" in str(error)
            refusals += 1
        else:
            torch.testing.assert_close(list(found), expected)
    assert refusals > 0
