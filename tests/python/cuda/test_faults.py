"""What a kernel finds wrong is raised by the next wait, and the GPU goes on working."""

import contextlib

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.nn.functional import cross_entropy, nll_loss


def on_gpu(values):
    return gs.to_tensor(values, place="gpu")


WAITS = [
    gs.device.synchronize,
    gs.device.cuda.synchronize,
    lambda: gs.device.synchronize("gpu:0"),
    lambda: on_gpu(1).item(),
    lambda: on_gpu([1]).numpy(),
    lambda: on_gpu([1]).tolist(),
    lambda: on_gpu([1]).cpu(),
    lambda: bool(on_gpu(True)),
]


@pytest.mark.parametrize("wait", WAITS)
def test_any_wait_raises_it_once_and_says_where_it_happened(wait):
    x = on_gpu([1.0, 2.0, 3.0])
    picked = x[on_gpu([0, 3] * 500)]
    text = (
        r"index 3 is out of range for an axis of size 3, .*gpu:0.*getitem at .*test_faults.py:\d+"
    )
    with pytest.raises(IndexError, match=text):
        wait()
    wait()
    assert picked.tolist() == [1, 0] * 500 and x[on_gpu([-1])].tolist() == [3]


@pytest.mark.parametrize(
    ("action", "error", "text"),
    [
        (lambda: on_gpu([[1.0]])[:, [-2]], IndexError, "index -2 "),
        (lambda: on_gpu([])[[0]], IndexError, "axis of size 0"),
        (lambda: on_gpu([1.0])[[2**40]], IndexError, f"index {2**40} "),
        (
            lambda: cross_entropy(on_gpu([[1.0, 2.0]]), on_gpu([2])),
            IndexError,
            "label 2 .* 2 classes",
        ),
        (lambda: on_gpu([1] * 99) // on_gpu([1] * 98 + [0]), ZeroDivisionError, "by zero"),
        (lambda: on_gpu([[1, 2]]).T % on_gpu([0, 1]), ZeroDivisionError, "by zero"),
        (lambda: on_gpu([2]) ** -1, ValueError, "negative power"),
        (lambda: gs.bernoulli(on_gpu([0.5, 2.5])), ValueError, r"from 0 to 1; got 2\.5.*bernoulli"),
    ],
)
def test_each_fault_has_the_error_that_the_cpu_gives(action, error, text):
    action()
    with pytest.raises(error, match=text):
        gs.device.synchronize()


@pytest.mark.parametrize(
    ("action", "name"),
    [
        (lambda x, zeros: x // zeros, "floor_divide"),
        (lambda x, zeros: x.floor_divide_(zeros), "floor_divide"),
        (lambda x, zeros: x % zeros, "remainder"),
        (lambda x, zeros: x ** (zeros - 1), "pow"),
        (lambda x, zeros: cross_entropy(gs.ones([2, 2]).cuda(), x), "cross_entropy"),
        (lambda x, zeros: nll_loss(gs.ones([2, 2]).cuda(), x), "nll_loss"),
        (lambda x, zeros: zeros.index_select(x), "index_select"),
        (lambda x, zeros: zeros.index_add(x, 0, zeros), "index_add"),
    ],
)
def test_a_late_error_names_the_op_that_was_called(action, name):
    action(on_gpu([8, 9]), on_gpu([0, 0]))
    text = rf"earlier call on Place\(gpu:0\): {name} at .*test_faults.py:\d+"
    with pytest.raises((ZeroDivisionError, ValueError, IndexError), match=text):
        gs.device.synchronize()


@pytest.mark.parametrize("index", [[0, 9, 1], [9]])
def test_a_write_with_a_bad_index_writes_nothing(index):
    x = on_gpu([1.0, 2.0, 3.0])
    x[index] = 7
    x.index_add_(on_gpu(index), 0, on_gpu([7.0] * len(index)))
    with pytest.raises(IndexError, match="index 9"):
        gs.device.synchronize()
    assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "use", [lambda: np.array([10, 20])[on_gpu(1)], lambda: np.array_equal(on_gpu([1]), [1])]
)
def test_a_fault_outlasts_a_conversion_that_numpy_only_tries(use):
    on_gpu([1.0])[[5]]
    with contextlib.suppress(IndexError):
        use()
    with pytest.raises(IndexError, match="index 5"):
        gs.device.synchronize()


def test_a_fault_that_ends_a_loop_is_still_seen(capfd):
    class Samples:
        def __getitem__(self, index):
            return on_gpu([1, 2]).tolist()[index]

    on_gpu([1.0])[[5]]
    assert list(Samples()) == [] and "index 5 is out of range" in capfd.readouterr().err


def test_an_element_with_a_zero_divisor_keeps_its_value():
    x = on_gpu([8, 9])
    x //= on_gpu([2, 0])
    with pytest.raises(ZeroDivisionError):
        gs.device.synchronize()
    assert x.tolist() == [4, 9]


def test_a_fault_is_raised_when_its_result_is_read_from_another_gpu(second_gpu):
    moved = on_gpu([1.0])[[5]].to(second_gpu)
    with pytest.raises(IndexError, match=r"index 5 .*gpu:0"):
        moved.item()


def test_a_recomputation_that_differs_is_a_fault():
    x = gs.to_tensor([1.0, 2.0], place="gpu", stop_gradient=False)
    factors = iter([2, 3])
    gs.autograd.recompute(lambda x: (x * next(factors)).sin(), x).sum().backward()
    with pytest.raises(RuntimeError, match="ran differently the second time"):
        x.grad.numpy()


def test_a_fault_that_nothing_waited_for_is_printed_at_exit(run_python):
    assert "IndexError: index 4 " in run_python("gs.ones([2]).cuda()[[4]]").stderr


def test_blocking_launches_raise_it_at_once(run_python):
    code = """
        try:
            gs.ones([2]).cuda()[[4]]
        except IndexError as error:
            print(error)
    """
    printed = run_python(code, CUDA_LAUNCH_BLOCKING="1").stdout
    assert printed == "getitem: index 4 is out of range for an axis of size 2\n"
