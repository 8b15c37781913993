"""Small inputs on which other frameworks have given wrong answers, crashed or leaked."""

import gc
import math
import weakref
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn
from gradsmith import to_tensor as T


def L(values):
    return T(values, "float32", stop_gradient=False)


def gradient(function, at):
    """The gradient of the sum by a new leaf, which is the same whether or not it is recorded."""
    x = L(at)
    (recorded,) = gs.grad(function(x).sum(), x, create_graph=True)
    function(x).sum().backward()
    assert_allclose(recorded.numpy(), x.grad.numpy(), 1e-6)
    return x.grad.tolist()


def test_adding_a_matrix_s_own_transpose_reads_the_old_values():
    x = T([[1, 10], [100, 1000]])
    x.add_(x.T)
    assert x.tolist() == [[2, 110], [110, 2000]]
    large = np.arange(200 * 200).reshape(200, 200)
    x = T(large)
    x.add_(x.T)
    assert_array_equal(x.numpy(), large + large.T)


def test_shifting_a_tensor_onto_itself_reads_the_old_values():
    x = T([3, 1, 4, 1, 5, 9])
    x[1:] = x[:-1]
    assert x.tolist() == [3, 3, 1, 4, 1, 5]


def test_a_write_to_an_expanded_tensor_is_refused():
    x = T([5.0])
    with pytest.raises(ValueError, match="overlaps itself"):
        x.expand([3]).add_(T([1.0, 1.0, 1.0]))
    assert (x.tolist(), x.inplace_version) == ([5], 0)


def test_a_write_through_a_view_counts_in_the_gradient_of_the_base():
    x = L([1, 2, 3])
    h = x * 1
    h[1:].scale_(5)
    h.sum().backward()
    assert x.grad.tolist() == [1, 5, 5]


def test_an_assigned_element_sends_its_gradient_to_the_value():
    x, v = L([1, 2, 3]), L(7)
    h = x * 2
    h[1] = v
    (h * T([1.0, 10, 100])).sum().backward()
    assert (x.grad.tolist(), v.grad.tolist()) == ([2, 0, 200], 10)


def test_assigned_columns_send_their_gradients_back_in_the_order_of_the_index():
    v, b = L(np.ones([2, 2])), gs.zeros([2, 3])
    b[:, [2, 0]] = v
    (b * T([[1.0, 2, 3], [4, 5, 6]])).sum().backward()
    assert v.grad.tolist() == [[3, 1], [6, 4]]


@pytest.mark.parametrize("level", ["O0", "O1", "O2"])
@pytest.mark.parametrize("index", [[0, 2], np.s_[::2], T([True, False, True])], ids=type)
def test_assignment_casts_the_value_and_never_the_target(index, level):
    i = gs.zeros([3], "int32")
    view = i[:]
    with gs.amp.auto_cast(level=level):
        i[index] = T([2.9, -2.9])
    assert i.dtype == "int32" and i.tolist() == view.tolist() == [2, 0, -2]


def test_assigning_to_an_empty_slice_does_nothing():
    x = gs.arange(4.0)
    x[3:1] = 9
    assert (x.tolist(), x.inplace_version) == ([0, 1, 2, 3], 0)


def test_reversed_views_compose():
    x = gs.arange(10).reshape([5, 2])
    assert x[::-1][1:][::-2].tolist() == [[0, 1], [4, 5]]


def test_the_gradients_of_a_repeated_index_add_up():
    assert gradient(lambda x: x[[2, 0, 2, 2]] * T([1.0, 10, 100, 1000]), [1, 2, 3]) == [10, 0, 1101]


def test_an_index_tensor_counts_from_the_end_and_is_checked_at_both_ends():
    x = T([10, 20, 30])
    assert x[T([-1, 0, -3])].tolist() == [30, 10, 10]
    for index in (3, -4):
        with pytest.raises(IndexError, match=rf"index {index}\b"):
            x[T([index])]


def test_powers_and_norms_have_finite_gradients_at_zero():
    assert_allclose(gradient(lambda e: T([0.0, 3]) ** e, [2, 2]), [0, 9 * math.log(3)], 1e-6)
    assert gradient(lambda x: x**0, [0]) == [0]
    assert gradient(gs.norm, [0, 0, 0]) == [0, 0, 0]


def test_a_tie_with_itself_passes_the_gradient_on_once():
    assert gradient(lambda x: gs.maximum(x, x), [2]) == [1]


def test_logsumexp_takes_infinities():
    rows = [-inf] * 3, [-inf, 2], [inf, 2]
    assert [T(row).logsumexp().item() for row in rows] == [-inf, 2, inf]
    assert gradient(gs.logsumexp, [-inf, 2]) == [0, 1]


def test_saturated_activations_have_finite_gradients():
    slopes = [gradient(each, [-200, 200]) for each in (gs.sigmoid, gs.tanh, F.softplus)]
    assert slopes == [[0, 0], [0, 0], [0, 1]]


def test_relu_and_max_do_not_hide_a_nan():
    assert_array_equal(F.relu(T([nan, -1, 2])).numpy(), [nan, 0, 2])
    assert math.isnan(gs.max(T([1, nan, 3])).item())


def test_backward_goes_through_a_gradient():
    x = L([1])
    (slope,) = gs.grad(gs.sin(x) + x * x, x, create_graph=True)
    slope.sum().backward()
    assert x.grad.item() == pytest.approx(2 - math.sin(1))


def test_empty_tensors_reduce_and_multiply_but_have_no_maximum():
    assert gs.zeros([3, 0, 2]).mean(2).shape == [3, 0]
    assert (gs.ones([2, 0]) @ gs.ones([0, 3])).tolist() == [[0, 0, 0], [0, 0, 0]]
    with pytest.raises(ValueError, match="max"):
        gs.zeros([0]).max()


def test_an_element_has_no_axis():
    assert T(list(T([4, 5, 6]))).shape == [3]
    assert T(4.0).shape == []


def test_a_size_that_overflows_is_an_ordinary_error():
    with pytest.raises(ValueError, match="zeros"):
        gs.zeros([2**32, 2**32])


def test_integer_division_follows_python():
    x, y = T([-9, 9]), T([4, -4])
    assert ((x // y).tolist(), (x % y).tolist()) == ([-3, -3], [3, -3])
    with pytest.raises(ZeroDivisionError):
        T([7]) // T([0])


def test_mixing_dtypes_loses_neither_fractions_nor_the_target_s_width():
    assert (T([3, 5]) * T([0.5, 0.5])).tolist() == [1.5, 2.5]
    wide = T([2.0**-40], "float64").add_(T([1], "float32"))
    assert (wide.dtype, wide.item()) == ("float64", 1 + 2.0**-40)


def test_narrow_floats_sum_in_float32_and_read_as_numbers():
    assert gs.ones([3000], "float16").sum().item() == 3000
    assert T(2.5, "bfloat16").item() == 2.5


def test_float8_saturates_and_keeps_nan_and_the_sign_of_zero():
    source, assigned = T([440, 464, 1e6, nan, -0.0]), gs.zeros([2, 5], "float8_e4m3fn")
    assigned[0] = source
    assigned[1, [0, 1, 2, 3, 4]] = source
    for result in (source.astype("float8_e4m3fn"), *assigned):
        assert_array_equal(result.tolist(), [448, 448, 448, nan, 0])
        assert math.copysign(1, result[4].item()) == -1


def test_a_state_that_would_broadcast_is_refused_and_nothing_is_loaded():
    layer = nn.Linear(3, 5)
    before = [each.tolist() for each in layer.parameters()]
    with pytest.raises(ValueError, match="weight") as caught:
        layer.set_state_dict(nn.Linear(3, 1).state_dict())
    assert "[3, 1]" in str(caught.value) and "[3, 5]" in str(caught.value)
    assert [each.tolist() for each in layer.parameters()] == before


@pytest.mark.parametrize(
    ("cast", "dtype"),
    [
        (lambda net: net.to(dtype="float64"), "float64"),
        (lambda net: gs.amp.decorate(net, level="O2", dtype="bfloat16"), "bfloat16"),
    ],
)
def test_tied_weights_stay_one_parameter_through_a_cast_and_are_updated_once(cast, dtype):
    net = nn.Layer()
    net.a, net.b = nn.Linear(1, 1, bias_attr=False), nn.Linear(1, 1, bias_attr=False)
    net.b.weight = net.a.weight
    net.a.weight.set_value(T([[3.0]]))
    cast(net)
    assert net.b.weight is net.a.weight and len(net.parameters()) == 1
    net.b(net.a(gs.ones([1, 1], dtype))).sum().backward()
    gs.optimizer.SGD(0.25, net.parameters()).step()
    assert (net.a.weight.dtype, net.a.weight.item()) == (dtype, 3 - 0.25 * 6)


@pytest.mark.parametrize("step", ["h = h * 1.0", "h = h[:]"])
def test_a_deep_graph_runs_and_is_freed_without_a_stack_overflow(step, run_python):
    run_python(f"""
        x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        for runs_backward in (True, False):
            h = x * 1
            for _ in range(300_000):
                {step}
            if runs_backward:
                h.backward()
            del h
        assert x.grad.tolist() == [1, 1]
    """)


def test_the_collector_frees_a_context_with_its_output_and_a_hook_with_its_tensor():
    references = []

    class Exp(gs.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.output = x.exp()
            references.extend(map(weakref.ref, (ctx, ctx.output)))
            return ctx.output

        @staticmethod
        def backward(ctx, gradient):
            return gradient * ctx.output

    def hook_on(tensor):
        tensor.register_hook(lambda gradient: gradient * tensor)
        references.append(weakref.ref(tensor))

    for make in (lambda x: x, gs.exp, Exp.apply):
        hook_on(make(L([1])))
    gc.collect()
    assert [each() for each in references] == [None] * 5


def test_a_second_backward_points_to_retain_graph():
    y = gs.exp(L([1]))
    y.sum().backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.sum().backward()


def test_no_grad_on_one_thread_leaves_another_alone():
    x = L(1)
    with ThreadPoolExecutor(1) as pool, gs.no_grad():
        pool.submit(lambda: (x * 3).sum().backward()).result()
    assert x.grad.item() == 3


def test_a_child_forked_after_threaded_work_finishes(run_python):
    run_python("""
        import os, signal

        def work():
            x = gs.ones([512, 512])
            x.stop_gradient = False
            (x @ x).sum().backward()
            return bool((x.grad == 1024).all())

        gs.set_num_threads(3)
        assert work()
        if (child := os.fork()) == 0:
            signal.alarm(60)  # Only so that a deadlock ends.
            os._exit(0 if work() else 1)
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_an_array_s_byte_order_and_write_protection_are_respected():
    assert T(np.array([258, -2], ">i4")).tolist() == [258, -2]
    array = np.array([1.0, 2.0])
    array.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        gs.from_numpy(array).add_(1)
    assert array.tolist() == [1, 2]
