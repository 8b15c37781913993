"""Which rows there are, and that each does in gradsmith the work that its title names."""

import math

import numpy as np
import pytest

import gradsmith as gs
from tools.bench import selection
from tools.bench.definition import Peers, Random, Target
from tools.bench.errors import BenchError
from tools.bench.libraries import Column, Library, load
from tools.bench.models import convolutional, dense, tasks
from tools.bench.models.steps import Training
from tools.bench.models.transformer import Cache, Sizes, transformer
from tools.bench.models.weights import seeded
from tools.bench.worker import SEED, Runner, evaluate
from tools.bench.workloads import MEANS, WORKLOADS

NUMPY = Column.NUMPY
OURS = Library(Column.GRADSMITH, gs, gs.__version__)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


KERNELS = {
    "add": np.add,
    "exp": np.exp,
    "tanh": np.tanh,
    "sigmoid": sigmoid,
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "sum0": lambda x: x.sum(0),
    "sum1": lambda x: x.sum(1),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(1)[:, None],
    "layer-norm": lambda x, a, b: (
        (x - x.mean(1)[:, None]) / np.sqrt(x.var(1) + 1e-5)[:, None] * a + b
    ),
    "transpose": np.transpose,
    "cast": np.float16,
}
KERNEL_ROWS = [f"{name}-{size}" for size in ("64k", "4m") for name in KERNELS]


def test_the_headline_rows_and_their_targets():
    ratios = {
        **dict.fromkeys(("add", "multiply", "tanh", "chain"), 10),
        **dict.fromkeys(KERNEL_ROWS, 0.9),
        **{f"matmul-{size}": 0.9 for size in (64, 128, 256, 512, 1024, 2048, "row")},
        **{"lstm-loop": 2.5, "lstm-layer": 1, "mlp-small": 8, "pinn": 2.5},
        **{"mlp-demo": 1.3, "cnn": 1.2, "transformer": 1.1, "gpt2": 1.1, "resnet": 0.9},
        **{f"memory-{model}": 1 / 1.1 for model in ("mlp", "cnn", "transformer")},
        "import": 6,
    }
    found = {name: selection.ROWS[name].target for name in selection.select(["headline"])}
    assert found == {name: Target(Peers.BEST, ratio) for name, ratio in ratios.items()}
    assert (list(MEANS[0].workloads), MEANS[0].target) == (KERNEL_ROWS, Target(Peers.BEST, 1.5))


def test_rows_are_chosen_by_name_group_or_pattern_and_keep_their_order():
    chosen = selection.select(["import", "recurrent", "sum?-4m", "add", "lstm-loop"])
    assert chosen == ["add", "sum0-4m", "sum1-4m", "lstm-loop", "lstm-layer", "import"]
    assert not selection.GROUPS.keys() & selection.ROWS.keys()
    with pytest.raises(BenchError, match="no row or group matches 'absent'"):
        selection.select(["add", "absent"])


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_row_computes_its_formula(name):
    case = WORKLOADS[f"{name}-64k"].build(OURS, Random(SEED))
    arrays = [each.numpy().astype(np.float64) for key, each in case.names.items() if key != "lib"]
    assert arrays[0].size == 2**16
    np.testing.assert_allclose(evaluate(case).numpy(), KERNELS[name](*arrays), 1e-5, 1e-4)


def test_the_transposed_copy_is_no_view():
    case = WORKLOADS["transpose-64k"].build(OURS, Random(SEED))
    copy = evaluate(case)
    case.names["x"][:] = 0
    assert copy.is_contiguous() and copy.numpy().all()


@pytest.mark.parametrize(
    ("name", "index"),
    [("write-row", 3), ("write-slices", np.s_[1:5, ::2]), ("write-element", (2, 3))],
)
def test_a_write_is_checked_by_what_it_leaves_in_the_matrix(name, index):
    random = np.random.RandomState(SEED)
    x, row = random.randn(8, 8).astype(np.float32), random.randn(8)
    x[index] = row if name == "write-row" else 1
    runner = Runner(load(NUMPY, threads=1))
    np.testing.assert_array_equal(runner.prepare(name)["x"].values, x)


def test_both_lstm_rows_compute_the_same_recurrence():
    case = WORKLOADS["lstm-loop"].build(OURS, Random(SEED))
    weight_ih, weight_hh, bias = (each.numpy().astype(np.float64) for each in case.names["leaves"])
    h = c = np.zeros((16, 64))
    for x in case.names["x"].numpy():
        i, f, g, o = np.split(x @ weight_ih + h @ weight_hh + bias, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
    for name in ("lstm-loop", "lstm-layer"):
        np.testing.assert_allclose(Runner(OURS).prepare(name)["outputs"].values[99], h, atol=1e-5)


def test_the_physics_loss_is_the_residual_of_burgers_equation():
    x, t = Random(0).uniform(0, 1, (2, 5, 1))
    loss = dense.burgers_loss(OURS, lambda x, t: t * gs.sin(x), OURS.tensor(x), OURS.tensor(t))
    u = t * np.sin(x)
    residual = np.sin(x) + u * t * np.cos(x) + 0.01 / np.pi * u
    assert float(loss) == pytest.approx(np.mean(residual**2))


def test_decoding_with_the_cache_gives_the_logits_of_the_whole_text():
    sizes = Sizes(vocabulary=11, positions=8, width=8, layers=2, heads=2)
    model = transformer(OURS, sizes)
    seeded(OURS, model, Random(0))
    ids = gs.to_tensor([[3, 1, 4, 1, 5]])
    caches = [Cache(OURS, sizes, capacity=8) for _ in range(sizes.layers)]
    with gs.no_grad():
        steps = [model(ids[:, start:end], caches, start) for start, end in ((0, 3), (3, 4), (4, 5))]
        np.testing.assert_allclose(
            gs.concat(steps, 1).numpy(), model(ids)[:, 2:].numpy(), atol=1e-5
        )


def test_the_resnet_has_the_published_number_of_parameters():
    trained = [each for each in convolutional.resnet18(OURS).parameters() if not each.stop_gradient]
    assert sum(math.prod(each.shape) for each in trained) == 11_689_512


def test_every_round_of_training_passes_through_the_same_states():
    training = Training(OURS, Random(0), tasks.mlp(Random(1), (4, 8, 3), batch_size=5))
    first = [float(training.step()) for _ in range(4)]
    training.reset()
    assert [float(training.step()) for _ in range(4)] == first
