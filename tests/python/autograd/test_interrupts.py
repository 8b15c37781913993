"""Ctrl-C ends a backward pass, and the library goes on working."""

import pytest

PRELUDE = """
    import functools, os, signal, threading

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    x = gs.to_tensor(1.0, stop_gradient=False)

    def chain(h, length):
        for _ in range(length):
            h = h * 1.0
        return h

    def is_interrupted(run):
        try:
            run()
        except KeyboardInterrupt:
            return True
        return False
"""


@pytest.mark.parametrize("run", ["y.backward()", "gs.grad(y, x, create_graph=True)"])
def test_a_signal_is_noticed_between_two_nodes(run, run_python):
    # The hook is C's `kill`, so no Python code runs that could notice the signal for the engine.
    run_python(f"""{PRELUDE}
    import ctypes

    kill = ctypes.PyDLL(None).kill
    kill.restype = None
    kill.argtypes = ctypes.c_int, ctypes.c_int, ctypes.py_object
    reached = []
    x.register_hook(reached.append)
    y = chain(x, 1000)
    handle = y.register_hook(functools.partial(kill, os.getpid(), signal.SIGINT))
    assert is_interrupted(lambda: {run})
    assert not reached and x.grad is None and gs.is_grad_enabled()
    handle.remove()
    y.backward()
    assert x.grad.item() == 1
    """)


def test_a_timer_thread_gets_its_turn_to_interrupt_a_pass_of_small_ops(run_python):
    # Only the engine can let the timer run: `map` holds the GIL from one pass to the next.
    run_python(f"""{PRELUDE}
    import collections, itertools

    y = chain(x, 10_000)
    passes = map(functools.partial(y.backward, retain_graph=True), itertools.repeat(None))

    def run():
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        collections.deque(passes, maxlen=0)

    assert is_interrupted(run)
    x.clear_grad()
    y.backward()
    assert x.grad.item() == 1
    """)


def test_an_interrupt_deep_inside_leaves_no_mode_behind(run_python):
    run_python(f"""{PRELUDE}
    runs = []

    def function(x):
        y = x * gs.rand([])
        runs.append(y.item())
        if len(runs) == 2:
            signal.raise_signal(signal.SIGINT)
        return y

    gs.seed(0)
    first, second = gs.rand([]).item(), gs.rand([]).item()
    gs.seed(0)
    with gs.amp.auto_cast():
        inner = gs.autograd.recompute(function, x)
    outer = x * 0
    outer.register_hook(lambda _: inner.backward())
    assert is_interrupted(outer.backward)
    assert gs.is_grad_enabled() and gs.rand([]).item() == second
    assert (gs.eye(2) @ gs.eye(2)).dtype == "float32"
    outer.backward()
    assert x.grad.item() == first
    """)
