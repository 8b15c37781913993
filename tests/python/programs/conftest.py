"""What the tests of programs share."""

import itertools

import pytest

import gradsmith as gs


@pytest.fixture
def saved(tmp_path):
    """Saves a layer or a function, and loads it again. A shape stands for a float32 InputSpec."""
    numbers = itertools.count()

    def round_trip(layer, *specs, **options):
        prefix = tmp_path / f"model_{next(numbers)}"
        given = [gs.static.InputSpec(each) if isinstance(each, list) else each for each in specs]
        gs.jit.save(layer, prefix, given or None, **options)
        return gs.jit.load(prefix)

    return round_trip


@pytest.fixture
def static_mode():
    """With new programs, a new scope and names that count from 0. Gives the two programs."""
    main, startup = gs.static.Program(), gs.static.Program()
    gs.static.global_scope()._tensors.clear()
    with gs.utils.unique_name.guard(), gs.static.program_guard(main, startup):
        yield main, startup
    gs.static.global_scope()._tensors.clear()
