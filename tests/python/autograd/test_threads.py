"""Python threads, and `fork`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gradsmith as gs


def test_threads_may_share_a_no_grad_object():
    mode, barrier = gs.no_grad(), threading.Barrier(2)

    def mode_afterwards(before):
        gs.set_grad_enabled(before)
        with mode:
            barrier.wait()
        return gs.is_grad_enabled()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(mode_afterwards, [True, False])) == [True, False]


def test_concurrent_passes_lose_no_share_of_a_gradient(leaf):
    x = leaf(np.ones(200_000), "float32")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda factor: (x * x * factor).sum().backward(), range(100)))
    assert (x.grad == 2 * sum(range(100))).all()


def test_concurrent_kernels_give_their_own_results():
    gs.set_num_threads(3)

    def work(value):
        x = gs.full([300, 300], value)
        return ((x @ x + x) == 300 * value * value + value).all().item()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))


def test_racing_on_one_tensor_and_one_graph_never_crashes(run_python):
    run_python("""
        import contextlib
        from concurrent.futures import ThreadPoolExecutor

        x = gs.randn([400, 400])
        x.stop_gradient = False
        for _ in range(30):
            h = x * 1
            y = (h.tanh() * x).sum()
            actions = [
                y.backward, y.backward, h.sin_, h[1:].exp_, h.softmax_, h.backward, x.clear_grad,
                lambda: h.add_(h.T), lambda: h @ h, lambda: gs.concat([h, x]), lambda: x.grad,
            ]

            def attempt(action):
                with contextlib.suppress(RuntimeError):
                    action()

            with ThreadPoolExecutor(4) as pool:
                list(pool.map(attempt, actions))
    """)


def test_the_process_exits_while_a_daemon_thread_computes(run_python):
    run_python("""
        import threading

        started = threading.Event()

        def work():
            x = gs.ones([400, 400])
            while True:
                (x @ x).exp()
                x + x
                started.set()

        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        started.wait()
    """)


def test_a_forked_child_computes_while_the_parent_is_busy(run_python):
    run_python("""
        import os, signal, threading

        def work():
            x = gs.ones([256, 256])
            x.stop_gradient = False
            (x @ x).sum().backward()
            return bool((x.grad == 512).all())

        def keep_busy():
            while not done:
                work()

        gs.set_num_threads(3)
        assert work()
        done = False
        thread = threading.Thread(target=keep_busy)
        thread.start()
        try:
            for _ in range(20):
                if (child := os.fork()) == 0:
                    signal.alarm(60)
                    os._exit(0 if work() else 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            done = True
    """)


@pytest.mark.parametrize("attempt", range(8))  # Each has one chance to fork while BLAS loads.
def test_a_child_forked_during_the_first_matrix_product_can_multiply(run_python, attempt):
    run_python("""
        import os, signal, threading
        gs.set_num_threads(1)
        x = gs.ones([512, 512])
        threading.Thread(target=lambda: x @ x).start()
        for _ in range(5):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(0 if (x @ x).min().item() == 512 else 1)
            assert os.waitpid(child, 0)[1] == 0
    """)


def test_more_threads_than_blas_has_buffers_for_take_turns(run_python):
    result = run_python(
        """
        gs.set_num_threads(1024)
        x = gs.ones([1, 512, 512]).expand([300, 512, 512])
        print((x @ x).min().item())
        """
    )
    assert (result.stdout, result.stderr) == ("512.0\n", "")


def test_the_process_may_exit_while_a_daemon_thread_multiplies(run_python):
    code = """
        import threading
        x, running = gs.ones([1000, 1000]), threading.Event()
        def multiply():
            while True:
                x @ x
                running.set()
        threading.Thread(target=multiply, daemon=True).start()
        running.wait()
        """
    for _ in range(8):
        assert run_python(code).stderr == ""
