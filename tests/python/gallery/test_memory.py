"""The ops whose point is to save memory never hold their largest intermediate value."""

import pytest
from devices import DEVICE, ON_GPU

pytestmark = pytest.mark.unsanitized("it measures resident memory")

MEASURE = """
    gs.set_device("{device}")
    gs.set_num_threads(2)
    op = gs.load_ops("{registry}").{name}

    def peak():
        if {on_gpu}:
            return gs.device.max_memory_allocated()
        (line,) = [each for each in open("/proc/self/status") if each.startswith("VmHWM")]
        return int(line.split()[1]) * 1024

    leaves = [gs.full(shape, -0.5).requires_grad_() for shape in {shapes}]
    labels = [gs.zeros([count], "int64") for count in {labels}]
    before = peak()
    op(*leaves, *labels).sum().backward()
    assert all(leaf.grad.shape == leaf.shape for leaf in leaves)
    print((peak() - before) / 2**20)
"""


# In each case, one copy of the states, the pairs or the logits would take 32 MiB.
@pytest.mark.parametrize(
    ("name", "shapes", "labels"),
    [
        ("selective_scan", [*[[2, 128, 512]] * 2, [128, 64], *[[2, 64, 512]] * 2, [128]], []),
        ("gaussian_kernel_sum", [[2048, 3], [4096, 3], [4096]], []),
        ("gaussian_kernel_sum", [[2, 2048, 3], [2, 2048, 3], [2, 2048]], []),
        ("gaussian_kernel_sum", [[2, 2048, 3], [2048, 3], [2048]], []),
        ("linear_cross_entropy", [[8192, 4], [1024, 4]], [8192]),
    ],
)
def test_forward_and_backward_stay_far_below_one_copy(
    registry, ops, run_python, name, shapes, labels
):
    call = {"name": name, "shapes": shapes, "labels": labels}
    code = MEASURE.format(device=DEVICE, on_gpu=ON_GPU, registry=registry, **call)
    assert float(run_python(code).stdout) < 12
