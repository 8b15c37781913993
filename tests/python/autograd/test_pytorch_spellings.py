"""A `Function` that was written for PyTorch works, or says what to write."""

import pytest

from gradsmith import autograd


def test_a_function_written_for_pytorch_works(leaf):
    class Power(autograd.Function):
        @staticmethod
        def forward(ctx, x, exponent):
            ctx.save_for_backward(x)
            ctx.exponent = exponent
            return x**exponent

        @staticmethod
        def backward(ctx, gradient):
            (x,) = ctx.saved_tensors
            return gradient * ctx.exponent * x ** (ctx.exponent - 1), None

    p = leaf([1.0, 2.0])
    Power.apply(p, 3).sum().backward()
    assert p.grad.tolist() == pytest.approx([3, 12])


def test_setup_context_is_refused():
    with pytest.raises(TypeError, match=r"Square: .*take ctx as the first argument of forward"):

        class Square(autograd.Function):
            @staticmethod
            def setup_context(ctx, inputs, output): ...
