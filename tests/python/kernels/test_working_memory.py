"""Products, convolutions and losses take memory in proportion to their operands and results."""

import pytest

pytestmark = [
    pytest.mark.cpu_only("it measures the host's memory"),
    pytest.mark.unsanitized("it measures resident memory"),
]


@pytest.fixture
def peak_mib(run_python):
    """How far the forward and backward passes of an expression raise the peak of memory."""

    def measure(expression, x, y, dtype="float32"):
        code = f"""
            import gradsmith.nn.functional as F

            def peak():
                (line,) = [each for each in open("/proc/self/status") if each.startswith("VmHWM")]
                return int(line.split()[1]) / 1024

            gs.set_num_threads(2)
            x, y = (gs.ones(shape, "{dtype}").requires_grad_() for shape in ({x}, {y}))
            before = peak()
            ({expression}).backward()
            print(peak() - before)
        """
        return float(run_python(code).stdout)

    return measure


# The repeated factor's gradients, one for each matrix of the batch, would take 256 MiB or more.
@pytest.mark.parametrize(
    ("expression", "x", "y"),
    [
        ("x @ y", [512, 512], [256, 512, 2]),
        ("y @ x", [1, 512, 512], [256, 2, 512]),
        ("gs.matmul(y, x, True, True)", [512, 512], [256, 512, 2]),
        ("x @ y", [2, 1, 512, 512], [128, 512, 2]),
        ("gs.einsum('bij,bjk->bik', x, y)", [1, 512, 512], [256, 512, 2]),
    ],
)
def test_a_broadcast_factor_gets_one_gradient(expression, x, y, peak_mib):
    assert peak_mib(expression, x, y) < 60


def test_an_expanded_factor_is_converted_once(peak_mib):
    expression = "gs.bmm(x.detach().expand([256, 512, 512]), y)"
    assert peak_mib(expression, [512, 512], [256, 512, 2], "bfloat16") < 60


# The columns of one sample would take 150 MiB or more.
@pytest.mark.parametrize(
    ("expression", "x", "y"),
    [
        ("F.conv1d(x, y)", [1, 1, 24_000], [1, 1, 2001]),
        ("F.conv1d(x, y, stride=2)", [1, 1, 22_000], [1, 1, 16_000]),
        ("F.conv2d(x, y, stride=2)", [1, 1, 300, 300], [1, 1, 55, 55]),
        ("F.conv3d(x, y)", [1, 1, 36, 36, 36], [1, 1, 20, 20, 20]),
        ("F.conv1d_transpose(x, y, stride=2)", [1, 1, 20_000], [1, 1, 2001]),
    ],
)
def test_a_convolution_with_a_long_filter_takes_little_memory(expression, x, y, peak_mib):
    assert peak_mib(expression, x, y) < 60


# Widening an axis before the other has shrunk would take 256 MiB.
@pytest.mark.parametrize(
    ("x", "size"),
    [([8192, 2], [2, 8192]), ([2, 8192], [8192, 2]), ([8192, 2, 2], [2, 8192, 2])],
)
def test_resizing_shrinks_before_it_grows(x, size, peak_mib):
    assert peak_mib(f"F.interpolate(x, {size})", [1, 1, *x], [1]) < 60


# The logits take 64 MiB, and so does their gradient. Log-probabilities would take as much again.
@pytest.mark.parametrize("options", ["", "label_smoothing=0.1", "weight=y.detach()"])
def test_cross_entropy_makes_only_the_gradient(options, peak_mib):
    expression = f"F.cross_entropy(x, gs.arange(1024), {options})"
    assert peak_mib(expression, [1024, 16384], [16384]) < 90


# The logits would take 256 MiB.
def test_linear_cross_entropy_never_holds_all_the_logits(peak_mib):
    expression = "F.linear_cross_entropy(x, y, gs.arange(8192), y[0])"
    assert peak_mib(expression, [8192, 4], [4, 8192]) < 80
