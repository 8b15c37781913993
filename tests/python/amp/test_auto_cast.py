"""Where `auto_cast` holds, its lists, and the gradients of what it casts."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith.amp import auto_cast

HALVES = ["float16", "bfloat16"]
FINE = 1 + 2**-12  # Both halves round it to 1.


def product_dtype():
    return (gs.ones([1, 1]) @ gs.ones([1, 1])).dtype.name


def test_the_default_is_float16_until_the_block_ends():
    with auto_cast():
        assert product_dtype() == "float16"
    assert product_dtype() == "float32"


def test_an_exception_ends_the_block_too():
    with pytest.raises(KeyError), auto_cast():
        raise KeyError
    assert product_dtype() == "float32"


@pytest.mark.parametrize("dtype", HALVES)
def test_a_low_op_rounds_its_inputs_and_its_result(dtype, rng):
    x, y = (rng.uniform(1, 2, (3, 3)).astype("float32") for _ in range(2))
    with auto_cast(dtype=dtype):
        product = (gs.to_tensor(x) @ gs.to_tensor(y)).numpy()
    narrow = product.dtype
    assert narrow.name == dtype
    expected = x.astype(narrow).astype(float) @ y.astype(narrow).astype(float)
    assert_array_equal(product, expected.astype(narrow))


def test_an_fp32_op_does_not_overflow_float16():
    x = gs.full([4], 2**15, "float16")
    with auto_cast():
        assert x.sum().item() == 2**17
        assert (x**2).tolist() == [2**30] * 4


def test_operators_follow_their_ops():
    x = gs.to_tensor([FINE])
    with auto_cast(level="O2", use_promote=False):
        assert [(y.dtype, y.item()) for y in (x + 0, 1 * x, x / 1)] == [("float16", 1)] * 3


def test_use_promote_matters_only_at_o2():
    with auto_cast(level="O1", use_promote=False):
        assert (gs.ones([1]) + gs.ones([1], "float16")).dtype == "float32"


def test_integers_are_not_cast():
    x = gs.to_tensor([[2049]])
    with auto_cast(level="O2", use_promote=False):
        assert [(y.dtype, y.item()) for y in (x + 0, x.sum())] == [("int64", 2049)] * 2


def test_one_float64_input_keeps_the_others_from_being_rounded():
    with auto_cast():
        product = gs.to_tensor([[FINE]]) @ gs.ones([1, 1], "float64")
    assert (product.dtype, product.item()) == ("float64", FINE)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("level", ["O1", "O2"])
def test_custom_lists_override_an_ops_class(level, dtype):
    wide, narrow = gs.ones([1, 1]), gs.ones([1, 1], dtype)
    with auto_cast(True, ["exp", "add"], {"matmul", "relu"}, level, dtype):
        assert wide.exp().dtype == (wide + wide).dtype == dtype
        assert (narrow @ narrow).dtype == narrow.relu().dtype == "float32"
        assert F.linear(wide, wide).dtype == dtype and narrow.log().dtype == "float32"


@pytest.mark.parametrize(
    ("listed", "call"),
    [
        ("swish", F.silu),
        ("silu", F.swish),
        ("mul", lambda x: x * x),
        ("elementwise_add", lambda x: x + x),
        ("reduce_sum", gs.sum),
        ("matmul_v2", lambda x: x @ x),
    ],
)
def test_a_list_takes_aliases_and_paddles_kernel_names(listed, call):
    with auto_cast(custom_white_list=[listed]):
        assert call(gs.ones([1, 1])).dtype == "float16"
    with auto_cast(custom_black_list=[listed]):
        assert call(gs.ones([1, 1], "float16")).dtype == "float32"


def test_the_innermost_block_decides():
    with auto_cast(custom_white_list=["exp"]):
        with auto_cast(dtype="bfloat16"):
            assert product_dtype() == "bfloat16" and gs.ones([1]).exp().dtype == "float32"
        assert product_dtype() == gs.ones([1]).exp().dtype == "float16"


def test_nested_blocks_round_only_once():
    with auto_cast(dtype="float16"), auto_cast(dtype="bfloat16"):
        assert (gs.to_tensor([[2.0**20]]) @ gs.ones([1, 1])).item() == 2**20


@pytest.mark.parametrize("off", [{"enable": False}, {"level": "O0"}])
def test_an_inner_block_can_turn_it_off_and_on_again(off):
    with auto_cast():
        with auto_cast(**off):
            assert product_dtype() == "float32"
            with auto_cast(dtype="bfloat16"):
                assert product_dtype() == "bfloat16"
            assert product_dtype() == "float32"
        assert product_dtype() == "float16"


def test_one_object_can_be_nested_in_itself():
    low, other = auto_cast(), auto_cast(dtype="bfloat16")
    with low:
        with other:
            with low:
                assert product_dtype() == "float16"
            assert product_dtype() == "bfloat16"
        assert product_dtype() == "float16"
    assert product_dtype() == "float32"


def test_each_thread_has_its_own_setting():
    together = threading.Barrier(3)

    def inside(mode):
        with mode:
            together.wait(60)
            found = product_dtype()
            together.wait(60)
        return found

    modes = [auto_cast(), auto_cast(dtype="bfloat16"), auto_cast(enable=False)]
    with auto_cast(), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(inside, modes)) == ["float16", "bfloat16", "float32"]
        assert pool.submit(product_dtype).result() == "float32"
        assert product_dtype() == "float16"


def test_it_decorates_a_function():
    decorated = auto_cast(dtype="bfloat16")(product_dtype)
    assert [decorated(), product_dtype(), decorated()] == ["bfloat16", "float32", "bfloat16"]
    assert decorated.__name__ == "product_dtype"


def test_a_decorated_generator_does_not_cast_its_caller():
    @auto_cast()
    def dtypes():
        yield product_dtype()
        yield product_dtype()

    assert [(inner, product_dtype()) for inner in dtypes()] == [("float16", "float32")] * 2


def test_in_place_operators_round_neither_target_nor_value():
    x = before = gs.to_tensor([FINE])
    with auto_cast(level="O2", use_promote=False):
        x += gs.to_tensor([FINE])
    assert x is before and (x.dtype, x.item()) == ("float32", 2 * FINE)


def test_indexing_is_never_cast():
    x = gs.full([2, 2], FINE)
    with auto_cast(level="O2", use_promote=False):
        views = [x[0], x[:, ::-1], x[None, ...], x.T, x.t(), *x]
        copies = [x[[1, 0]], x[np.eye(2, dtype=bool)]]
    x.scale_(2)
    assert all((each.numpy() == 2 * FINE).all() for each in views)
    assert all((each.numpy().astype(float) == FINE).all() for each in copies)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("stored", ["float32", *HALVES])
def test_a_gradient_has_its_parameters_dtype(leaf, stored, dtype):
    weight, bias = leaf([[1.0], [2.0]], stored), leaf([0.5], stored)
    with auto_cast(dtype=dtype):
        loss = F.linear(gs.to_tensor([[3.0, 4.0], [5.0, 6.0]]), weight, bias).sum()
    loss.backward()
    assert weight.grad.dtype == bias.grad.dtype == stored
    assert weight.grad.tolist() == [[8], [10]] and bias.grad.tolist() == [2]


def test_a_weight_that_changes_inside_the_block_is_cast_afresh(leaf):
    weight = leaf([[1.0]], "float32")
    with auto_cast():
        first = weight @ weight
        weight.set_value(gs.to_tensor([[3.0]]))
        assert (first.item(), (weight @ weight).item()) == (1, 9)


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_backward_pass_inside_the_block_is_not_cast(leaf, create_graph):
    x = leaf([[1.0]], "float32")
    y = (x @ gs.to_tensor([[FINE]])) * gs.to_tensor([3.0])
    with auto_cast(level="O2", use_promote=False):
        (gradient,) = gs.grad(y, x, retain_graph=True, create_graph=create_graph)
        y.backward()
        assert product_dtype() == "float16"
    assert gradient.item() == x.grad.item() == 3 * FINE


def test_second_derivatives_pass_through_the_casts(leaf):
    x = leaf([[3.0]], "float32")
    with auto_cast():
        cube = x @ x @ x
    (slope,) = gs.grad(cube, x, create_graph=True)
    (curvature,) = gs.grad(slope, x)
    assert (slope.item(), curvature.item(), curvature.dtype) == (27, 18, "float32")


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"level": "O3"}, ValueError, "'level'.*'O3'"),
        ({"level": 1}, ValueError, "'level'"),
        ({"dtype": "float32"}, ValueError, "float16 or bfloat16, got float32"),
        ({"dtype": 16}, TypeError, "dtype"),
        ({"custom_white_list": "matmul"}, TypeError, "list of op names"),
        ({"custom_black_list": [gs.matmul]}, TypeError, "list of op names"),
        ({"custom_white_list": ["silu"], "custom_black_list": ["swish"]}, ValueError, "both"),
    ],
)
def test_bad_settings_are_refused(settings, error, message):
    with pytest.raises(error, match=f"^auto_cast: .*{message}"):
        auto_cast(**settings)


@pytest.mark.parametrize("ask", [gs.amp.is_float16_supported, gs.amp.is_bfloat16_supported])
def test_the_cpu_supports_both_dtypes(ask):
    assert ask() and ask("cpu") and ask(gs.CPUPlace()) and not ask("xpu")
    with pytest.raises(TypeError, match=f"^{ask.__name__}: 'device'"):
        ask(0)


def test_a_listed_name_that_is_no_op_gets_a_warning_and_the_others_count():
    with pytest.warns(UserWarning, match="'matmull', which is no op; did you mean 'matmul'"):
        mode = auto_cast(custom_white_list=["matmull", "add"])
    with mode:
        assert (gs.ones([1]) + 1).dtype == "float16"
