"""Convolution by cuDNN against our own path and the CPU, and what reaches the tensor cores."""

from functools import partial

import numpy as np
import pytest

import gradsmith as gs
from gradsmith.device import cuda
from gradsmith.nn import functional as F

DTYPES = ["bfloat16", "float16", "float32", "float64"]
# The function, and the shapes of the input, the weight and any bias.
CASES = {
    "3x3": (partial(F.conv2d, padding=1), (2, 8, 7, 6), (16, 8, 3, 3)),
    "1x1 with a bias": (F.conv2d, (2, 16, 5, 4), (8, 16, 1, 1), (8,)),
    "a stem": (partial(F.conv2d, stride=2, padding=3), (1, 3, 12, 12), (8, 3, 7, 7)),
    "steps over inputs": (partial(F.conv2d, stride=3), (2, 4, 9, 8), (4, 4, 1, 2), (4,)),
    "dilated groups": (partial(F.conv2d, dilation=(2, 1), groups=2), (2, 4, 8, 5), (6, 2, 3, 2)),
    "depthwise": (partial(F.conv2d, padding=1, groups=8), (2, 8, 5, 5), (8, 1, 3, 3), (8,)),
    "uneven padding": (partial(F.conv2d, padding="SAME"), (2, 3, 6, 5), (4, 3, 2, 4), (4,)),
    "padding that is not read": (
        partial(F.conv2d, stride=2, padding=[0, 1, 1, 2]),
        (1, 2, 5, 5),
        (3, 2, 3, 3),
    ),
    "wide padding": (partial(F.conv2d, padding=3), (1, 2, 2, 2), (2, 2, 2, 2), (2,)),
    "one position": (F.conv2d, (3, 8, 1, 1), (8, 8, 1, 1), (8,)),
    "one channel": (F.conv2d, (2, 1, 5, 5), (1, 1, 3, 3)),
    "channels last": (
        partial(F.conv2d, stride=2, padding=1, data_format="NHWC"),
        (2, 7, 6, 8),
        (16, 8, 3, 3),
        (16,),
    ),
    "1-D": (partial(F.conv1d, stride=2, padding=1), (2, 3, 11), (4, 3, 3), (4,)),
    "1-D, channels last": (partial(F.conv1d, data_format="NLC"), (2, 9, 4), (5, 4, 3)),
    "3-D": (partial(F.conv3d, padding=(1, 0, 1)), (1, 2, 4, 5, 3), (3, 2, 2, 3, 2), (3,)),
    "3-D, channels last": (
        partial(F.conv3d, data_format="NDHWC"),
        (2, 3, 4, 3, 2),
        (4, 2, 2, 2, 2),
    ),
    "transposed": (
        partial(F.conv2d_transpose, stride=2, padding=1, output_padding=1),
        (2, 4, 3, 4),
        (4, 6, 3, 3),
        (6,),
    ),
    "misaligned and reversed": (
        lambda x, w, b: F.conv2d(x[1:].reshape([1, 2, 4, 4]), w[..., ::-1], b[::-2]),
        (33,),
        (3, 2, 2, 2),
        (6,),
    ),
    "no samples": (F.conv2d, (0, 2, 4, 4), (3, 2, 3, 3), (3,)),
    "no channels": (F.conv2d, (2, 0, 4, 4), (3, 0, 3, 3), (3,)),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES)
def test_our_own_path_gives_the_cpus_results(matches_float64, rng, case, dtype):
    function, *shapes = CASES[case]
    cuda.set_cudnn_enabled(False)
    matches_float64(function, [rng.normal(size=shape) for shape in shapes], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES)
def test_cudnn_gives_our_own_paths_results_each_time(with_gradients, assert_near, rng, case, dtype):
    if cuda.get_cudnn_version() is None:
        pytest.skip("there is no cuDNN")
    function, *shapes = CASES[case]
    run = partial(
        with_gradients, function, [rng.normal(size=each) for each in shapes], dtype, "gpu"
    )
    first, second = run(), run()
    cuda.set_cudnn_enabled(False)
    assert_near(first, run(), dtype)
    assert all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize(
    ("size", "channels", "filters", "kernel", "stride"),
    [(224, 3, 64, 7, 2), (56, 64, 64, 3, 1), (56, 256, 512, 1, 2), (7, 512, 512, 3, 1)],
)
def test_cudnn_gives_our_own_paths_results_in_resnet_50(
    with_gradients, assert_near, rng, size, channels, filters, kernel, stride, dtype, data_format
):
    """cuDNN chooses other kernels for these than for small tensors."""
    if "emulation" in cuda.get_device_name() or cuda.get_cudnn_version() is None:
        pytest.skip("it needs a real GPU with cuDNN")
    x = (16, channels, size, size) if data_format == "NCHW" else (16, size, size, channels)
    arrays = [rng.normal(size=each) for each in (x, (filters, channels, kernel, kernel), filters)]
    function = partial(F.conv2d, stride=stride, padding=kernel // 2, data_format=data_format)
    by_cudnn = with_gradients(function, arrays, dtype, "gpu")
    cuda.set_cudnn_enabled(False)
    assert_near(by_cudnn, with_gradients(function, arrays, dtype, "gpu"), dtype)


def train(case, dtype, place="gpu"):
    function, *shapes = CASES[case]
    inputs = [
        gs.to_tensor(np.ones(each, "float32"), place=place, stop_gradient=False) for each in shapes
    ]
    with gs.amp.auto_cast(dtype=dtype):
        result = function(*inputs)
    assert result.dtype == dtype
    result.sum().backward()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("case", ["3x3", "1x1 with a bias", "channels last", "3-D", "transposed"])
def test_under_amp_no_input_is_widened(count_library_calls, case, dtype):
    assert count_library_calls(train, case, dtype) == {f"convolution {dtype}": 3}
    cuda.set_cudnn_enabled(False)
    assert count_library_calls(train, case, dtype) == {f"gemm {dtype}": 3}


def test_our_own_path_serves_where_cudnn_declines(count_library_calls, second_gpu):
    assert count_library_calls(train, "uneven padding", "float16") == {"gemm float16": 3}
    assert count_library_calls(train, "3x3", "bfloat16", second_gpu) == {"gemm float32": 3}


def test_our_own_path_serves_where_cudnn_is_absent(emulation, run_python):
    code = """
        assert gs.device.get_cudnn_version() is None
        ones = gs.ones([1, 2, 3, 3]).cuda()
        assert gs.nn.functional.conv2d(ones, ones).item() == 18
    """
    run_python(code, GRADSMITH_EMULATED_CUDNN="0")


@pytest.mark.parametrize(("version", "expected"), [("91200", "0 1.0"), ("92301", "1 1.0002")])
def test_the_known_faults_of_a_release_are_avoided(emulation, run_python, version, expected):
    """The emulation's engine number 5 is the one that rounds to TF32."""
    code = """
        import ctypes, os
        calls = ctypes.CDLL(os.environ["GRADSMITH_CUDA_LIBRARY"]).emulation_library_calls
        gs.set_device("gpu")
        ones = gs.ones([1, 1, 2, 2, 2], "float16")
        assert gs.nn.functional.conv3d(ones, ones).item() == 8
        gs.device.cuda.set_tf32_enabled(True)
        product = gs.nn.functional.conv1d(gs.full([1, 1, 1], 1 + 2**-12), gs.ones([1, 1, 1]))
        print(calls(b"convolution float16"), round(product.item(), 4))
    """
    assert run_python(code, GRADSMITH_EMULATED_CUDNN=version).stdout.strip() == expected


def test_our_own_path_rounds_a_half_precision_result_once(gpu):
    cuda.set_cudnn_enabled(False)
    x = gs.to_tensor([256, 1], "bfloat16", place=gpu).reshape([1, 2, 1, 1])
    assert F.conv2d(x, gs.ones_like(x), gs.to_tensor([-256], "bfloat16", place=gpu)).item() == 1


def test_channels_stay_last_with_no_copy_of_the_activations(count_launches, gpu):
    x, weight = gs.ones([2, 6, 6, 8]).to(gpu), gs.ones([8, 8, 3, 3]).to(gpu)
    convolve = partial(F.conv2d, weight=weight, data_format="NHWC")
    assert count_launches(convolve, x) == 2  # One transposes the weight.
    assert F.max_pool2d(F.relu(convolve(x)), 2, data_format="NHWC").is_contiguous()


@pytest.mark.parametrize("uses_cudnn", [True, False])
def test_tf32_is_off_until_it_is_asked_for(gpu, uses_cudnn):
    cuda.set_cudnn_enabled(uses_cudnn)
    x = gs.full([64, 64], 1 + 2**-12).to(gpu)  # TF32 makes it 1.
    images = x.reshape([64, 64, 1, 1])
    products = [
        lambda: x @ x,
        lambda: F.linear(x, x, gs.zeros_like(x[0])),
        lambda: F.conv2d(images, images),
    ]
    exact = pytest.approx(64 * (1 + 2**-12) ** 2, rel=1e-5)
    assert [each().min().item() for each in products] == [exact] * 3
    cuda.set_tf32_enabled(True)
    # A real GPU may still choose a kernel that does not round.
    rounded = 64 if "emulation" in cuda.get_device_name() else pytest.approx(64, rel=1e-3)
    assert [each().min().item() for each in products] == [rounded] * 3
    assert (x.astype("float64") @ x.astype("float64")).min().item() == exact
