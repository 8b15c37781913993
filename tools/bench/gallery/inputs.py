"""The gallery's fused ops, each with the sizes and the inputs on which it is measured."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..definition import Random

Arrays = list[NDArray[Any]]

ROWS = (2048, 1024)


@dataclass(frozen=True)
class Op:
    name: str
    sizes: tuple[int, ...]
    draw: Callable[..., Arrays]
    """Takes a source of random numbers and the sizes, and returns the op's tensors in order."""
    seed_shapes: Callable[..., list[tuple[int, ...]]] = lambda *sizes: [sizes]
    """Takes the sizes, and returns the shapes of the seed gradients, if there are any."""
    constants: tuple[int, ...] = ()
    """The positions of the float inputs that need no gradient."""
    tolerance: float = 1e-4


def _normal(random: Random, *shapes: tuple[int, ...]) -> Arrays:
    return [random.standard_normal(shape) for shape in shapes]


def _alike(whole: int, shared: int = 0) -> Callable[..., Arrays]:
    """Draws `whole` inputs of the full shape, and then `shared` vectors that all rows share."""
    return lambda random, *shape: _normal(random, *[shape] * whole, *[shape[-1:]] * shared)


def _dyt(random: Random, rows: int, width: int) -> Arrays:
    return _normal(random, (rows, width), (1,), (width,), (width,))


def _dropout(random: Random, *shape: int) -> Arrays:
    return [*_alike(2, 2)(random, *shape), random.random(shape) > 0.1]


def _rope(random: Random, *shape: int) -> Arrays:
    steps, half = shape[-2], shape[-1] // 2
    angles = np.outer(np.arange(steps), 1e4 ** (-np.arange(half) / half))
    return [*_normal(random, shape), np.cos(angles), np.sin(angles)]


def _logits(random: Random, rows: int, classes: int) -> Arrays:
    labels = random.randint(classes, size=rows)
    labels[1] = -100
    return [3 * random.standard_normal((rows, classes)), labels]


def _taps(random: Random, batch: int, channels: int, steps: int) -> Arrays:
    return _normal(random, (batch, channels, steps), (channels, 4), (channels,))


def _state_space(random: Random, batch: int, channels: int, states: int, steps: int) -> Arrays:
    signals = _normal(random, *[(batch, channels, steps)] * 2)
    rates = -random.lognormal(size=(channels, states))
    return [*signals, rates, *_normal(random, *[(batch, states, steps)] * 2, (channels,))]


def _decays(random: Random, *shape: int) -> Arrays:
    x, gate = _normal(random, shape, shape)
    return [x, -np.logaddexp(0, gate)]


def _anchors(random: Random, count: int, classes: int) -> Arrays:
    return [*_normal(random, (count, classes)), random.randint(classes + 1, size=count)]


def _boxes(random: Random, count: int, corners: int) -> Arrays:
    low, extent = random.random((2, 2, count, corners // 2))
    return list(np.concatenate([low, low + 0.1 + extent], -1))


def _steps(random: Random, rows: int, width: int) -> Arrays:
    return [*_normal(random, (rows, width)), random.uniform(0.1, 0.3, (rows, 1))]


def _fields(random: Random, *shape: int) -> Arrays:
    return [*_normal(random, shape, shape), random.uniform(0.1, 0.5, shape)]


def _points(random: Random, targets: int, sources: int) -> Arrays:
    return _normal(random, (targets, 3), (sources, 3), (sources,))


def _splines(random: Random, rows: int, width: int) -> Arrays:
    return [random.uniform(-0.99, 0.99, (rows, width)), *_normal(random, (width, 11))]


def _splats(random: Random, count: int, components: int) -> Arrays:
    return [*_normal(random, (count, components)), random.uniform(0.5, 2, (count, 3))]


# A quotient that differs in its last bit can round to another level.
_QUANTISED = 1e-3

OPS = {
    each.name: each
    for each in (
        Op("geglu", ROWS, _alike(2)),
        Op("dyt", ROWS, _dyt),
        Op("add_rms_norm", ROWS, _alike(2, 1), lambda *sizes: [sizes] * 2),
        Op("dropout_add_layer_norm", ROWS, _dropout, lambda *sizes: [sizes] * 2),
        Op("gated_group_rms_norm", ROWS, _alike(2, 1)),
        Op("rope", (4, 16, 512, 64), _rope, constants=(1, 2)),
        Op("causal_softmax", (8, 512, 512), _alike(1)),
        Op("causal_conv1d", (4, 512, 1024), _taps),
        Op("selective_scan", (2, 256, 16, 512), _state_space, lambda n, d, s, t: [(n, d, t)]),
        Op("hgrn", (4, 1024, 512), _decays),
        Op("cross_entropy_z", (128, 32000), _logits, lambda n, v: [(n,)]),
        Op("jsd", (128, 16000), _alike(2), lambda n, v: [(n, 1)]),
        Op("focal_loss", (25_000, 80), _anchors),
        Op("giou_loss", (500_000, 4), _boxes, lambda n, _: [(n,)]),
        Op("lsq_quant", ROWS, _steps, tolerance=_QUANTISED),
        Op("block_fp8_quant", ROWS, _alike(1), constants=(0,), tolerance=_QUANTISED),
        Op("lion", ROWS, _alike(3), constants=(0, 1, 2)),
        Op("wave_step", (1448, 1448), _fields),
        Op("gaussian_kernel_sum", (3000, 3000), _points, lambda i, j: [(i,)]),
        Op("bspline_kan", (2048, 256), _splines),
        Op("splat_covariance", (250_000, 4), _splats, lambda n, _: [(n, 3, 3)]),
        Op("lorenz_rk4", (500_000, 3), _alike(1)),
    )
}
