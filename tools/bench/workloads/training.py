"""Training steps of small models. PyTorch uses its fused optimizers."""

from collections.abc import Callable, Sequence
from functools import partial

from ..definition import WITH_BLAS, Case, Peers, Random, Target, Workload, workload
from ..libraries import Column, Library
from ..models import tasks
from ..models.steps import Training


class Trainer(Training):
    """The training of a ReLU MLP of any widths."""

    def __init__(
        self, library: Library, random: Random, widths: Sequence[int], batch_size: int
    ) -> None:
        super().__init__(library, random, tasks.mlp(random, widths, batch_size))


def _step(
    name: str,
    title: str,
    task: Callable[[Random], tasks.Task],
    *,
    ratio: float,
    calls: int,
    columns: tuple[Column, ...] = WITH_BLAS,
) -> Workload:
    @workload(name, title, columns=columns, target=Target(Peers.BEST, ratio), calls=calls)
    def step(library: Library, random: Random) -> Case:
        return Training(library, random, task(random)).case()

    return step


_small_mlp = partial(tasks.mlp, widths=(16, 64, 64, 10), batch_size=32)

STEPS = [
    _step("mlp-small", "step of 16-64-64-10, batch 32", _small_mlp, ratio=8, calls=100),
    _step("pinn", "physics-informed step, 4 x 32, 256 points", tasks.burgers, ratio=2.5, calls=20),
    _step("mlp-demo", "step of 784-256-128-100-10, batch 128", tasks.demo_mlp, ratio=1.3, calls=20),
    _step(
        "cnn",
        "step of the example CNN, batch 128",
        tasks.cnn,
        ratio=1.2,
        calls=3,
        columns=(*WITH_BLAS, Column.TORCH_NHWC),
    ),
    _step(
        "transformer",
        "step of a transformer, 4 x 256, 8 x 128 tokens",
        tasks.language_model,
        ratio=1.1,
        calls=1,
    ),
]
