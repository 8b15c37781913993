"""`no_grad`, `enable_grad` and `set_grad_enabled`."""

import pytest

import gradsmith as gs


def test_nothing_is_recorded_under_no_grad(leaf):
    x = leaf([1, 2])
    with gs.no_grad():
        assert all(y.stop_gradient for y in (x * 2, x[0], x.sum(), x.softmax(), x.split(2)[0]))
        with gs.enable_grad():
            assert not (x * 2).stop_gradient
        assert not gs.is_grad_enabled()
    assert not (x * 2).stop_gradient


def test_backward_works_under_no_grad_and_restores_the_mode(leaf):
    x = leaf(3)
    y = x * x
    with gs.no_grad():
        (slope,) = gs.grad(y, x, create_graph=True)
        slope.backward()
        assert not gs.is_grad_enabled()
    assert x.grad.item() == 2


def test_an_exception_restores_the_mode():
    with pytest.raises(KeyError), gs.no_grad():
        raise KeyError
    assert gs.is_grad_enabled()


@pytest.mark.parametrize("decorator", [gs.no_grad, gs.no_grad()])
def test_a_decorated_function_may_call_itself(decorator):
    @decorator
    def modes(depth):
        """Its own text."""
        return [*(modes(depth - 1) if depth else []), gs.is_grad_enabled()]

    assert modes(2) == [False] * 3 and gs.is_grad_enabled()
    assert (modes.__name__, modes.__doc__) == ("modes", "Its own text.")


def test_a_decorated_generator_holds_the_mode_only_while_it_runs():
    seen = []

    @gs.no_grad()
    def steps():
        try:
            seen.append((yield gs.is_grad_enabled()))
            yield gs.is_grad_enabled()
        finally:
            seen.append(gs.is_grad_enabled())

    generator = steps()
    assert [next(generator), gs.is_grad_enabled(), generator.send(7)] == [False, True, False]
    generator.close()
    assert seen == [7, False] and gs.is_grad_enabled()


def test_async_code_cannot_be_decorated():
    async def work(): ...

    with pytest.raises(TypeError, match="async"):
        gs.no_grad(work)


def test_no_grad_takes_no_flag():
    with pytest.raises(TypeError, match="False"):
        gs.no_grad(False)


def test_set_grad_enabled_is_a_call_a_block_and_a_decorator():
    with gs.set_grad_enabled(False):
        assert not gs.is_grad_enabled()
    mode = gs.set_grad_enabled(False)(lambda: gs.is_grad_enabled())
    assert not mode() and gs.is_grad_enabled()
    gs.set_grad_enabled(False)
    assert not gs.is_grad_enabled()
