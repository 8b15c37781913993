"""A backward pass inside another."""

import math

import pytest

import gradsmith as gs


def test_a_hook_may_run_a_pass_that_adds_to_the_same_leaf(leaf):
    x = leaf(3)
    side, y = x * x, x * 10
    y.register_hook(lambda gradient: side.backward(gradient))
    (y * 2).backward()
    assert x.grad.item() == 2 * 6 + 20


def test_a_hook_may_go_through_the_nodes_that_the_outer_pass_has_yet_to_run(leaf):
    x, inner = leaf(1), []
    h = x.sin()
    y = h * 2
    y.register_hook(lambda _: inner.extend(gs.grad(h, x, retain_graph=True)))
    y.backward()
    assert [inner[0].item(), x.grad.item()] == pytest.approx([math.cos(1), 2 * math.cos(1)])


@pytest.mark.parametrize("kind", ["op", "layer", "recomputed"])
def test_an_inner_pass_that_frees_what_the_outer_needs_is_an_error(kind, leaf, custom):
    h = {
        "op": gs.sin,
        "layer": custom(lambda ctx, x: x * 1, lambda ctx, gradient: gradient),
        "recomputed": lambda x: gs.autograd.recompute(lambda x: (x * 2).sin(), x),
    }[kind](leaf(1))
    y = h * 2
    y.register_hook(lambda _: h.backward())
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


def test_a_hook_records_only_if_the_pass_does_or_if_it_asks(leaf):
    x, modes = leaf(1), []

    def hook(gradient):
        modes.append(gs.is_grad_enabled())
        with gs.enable_grad():
            z = leaf(3)
            return gradient * gs.grad(z * z, z)[0]

    x.register_hook(hook)
    assert [gs.grad(x, x, create_graph=each)[0].item() for each in (False, True)] == [6, 6]
    assert modes == [False, True]


def test_a_layer_may_replay_its_forward_and_fill_the_grad_of_parameters(leaf, custom):
    x, w = leaf(2), leaf(3)

    def forward(ctx, function, x):
        ctx.function = function
        ctx.save_for_backward(x)
        return function(x)

    def backward(ctx, gradient):
        (saved,) = ctx.saved_tensor()
        x = saved.detach()
        x.stop_gradient = saved.stop_gradient
        with gs.set_grad_enabled(True):
            gs.autograd.backward([ctx.function(x)], [gradient])
        return x.grad

    (custom(forward, backward)(lambda x: x * x * w, x) * w).backward()
    assert (x.grad.item(), w.grad.item()) == (36, 24)


@pytest.mark.parametrize("as_attributes", [False, True])
def test_a_layer_may_keep_a_graph_of_its_own(as_attributes, leaf, custom):
    def forward(ctx, x):
        with gs.enable_grad():
            inner = leaf(x.numpy())
            graph = inner**3, inner
        if as_attributes:
            ctx.graph = graph
        else:
            ctx.save_for_backward(*graph)
        return graph[0].detach()

    def backward(ctx, gradient):
        return gs.grad(*(ctx.graph if as_attributes else ctx.saved_tensor()), gradient)

    x = leaf(2)
    custom(forward, backward)(x).backward()
    assert x.grad.item() == 12


def test_passes_nest_deeply_and_endless_nesting_is_a_recursion_error(run_python):
    run_python("""
        def by_hook(x, depth):
            y = x * 1
            if depth:
                y.register_hook(lambda gradient: gradient + slope(by_hook, depth - 1))
            return y

        class ByLayer(gs.autograd.PyLayer):
            @staticmethod
            def forward(ctx, x, depth):
                ctx.depth = depth
                return x * 1

            @staticmethod
            def backward(ctx, gradient):
                return gradient + (slope(ByLayer.apply, ctx.depth - 1) if ctx.depth else 0)

        def slope(function, depth):
            with gs.enable_grad():
                x = gs.to_tensor(1.0, stop_gradient=False)
                function(x, depth).backward()
            return x.grad

        for function in (by_hook, ByLayer.apply):
            try:
                slope(function, -1)
            except RecursionError:
                assert slope(function, 100).item() == 101
            else:
                raise AssertionError
    """)
