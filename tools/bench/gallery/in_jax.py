"""The gallery's fused ops as they are usually written in JAX. Only its workers import this."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

Array = Any


def _rms_norm(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)


def _columns(x: Array) -> Any:
    return jnp.unstack(x, axis=-1)


def geglu(gate: Array, up: Array) -> Array:
    return jax.nn.gelu(gate) * up


def dyt(x: Array, alpha: Array, gamma: Array, beta: Array) -> Array:
    return gamma * jnp.tanh(alpha * x) + beta


def add_rms_norm(x: Array, residual: Array, weight: Array) -> tuple[Array, Array]:
    total = x + residual
    return _rms_norm(total) * weight, total


def dropout_add_layer_norm(
    x: Array, residual: Array, weight: Array, bias: Array, keep: Array
) -> tuple[Array, Array]:
    total = jnp.where(keep, x / 0.9, 0) + residual
    return jax.nn.standardize(total, epsilon=1e-5) * weight + bias, total


def gated_group_rms_norm(x: Array, z: Array, weight: Array) -> Array:
    return _rms_norm((x * jax.nn.silu(z)).reshape(len(x), 4, -1)).reshape(x.shape) * weight


def rope(x: Array, cos: Array, sin: Array) -> Array:
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def causal_softmax(x: Array) -> Array:
    return jax.nn.softmax(jnp.where(jnp.tri(x.shape[-1], dtype=bool), x * 0.125, -jnp.inf))


def causal_conv1d(x: Array, weight: Array, bias: Array) -> Array:
    padded, steps = jnp.pad(x, [(0, 0), (0, 0), (3, 0)]), x.shape[-1]
    taps = (weight[:, k, None] * padded[..., k : k + steps] for k in range(4))
    return jax.nn.silu(sum(taps, bias[:, None]))


def selective_scan(u: Array, delta: Array, a: Array, b: Array, c: Array, skip: Array) -> Array:
    def step(h: Array, now: list[Array]) -> tuple[Array, Array]:
        dt, ut, bt, ct = now
        h = jnp.exp(dt[..., None] * a) * h + (dt * ut)[..., None] * bt[:, None]
        return h, (h * ct[:, None]).sum(-1)

    sequences = [jnp.moveaxis(each, -1, 0) for each in (jax.nn.softplus(delta), u, b, c)]
    _, ys = jax.lax.scan(step, jnp.zeros((len(u), *a.shape)), sequences)
    return jnp.moveaxis(ys, 0, -1) + skip[:, None] * u


def hgrn(x: Array, g: Array) -> Array:
    def step(h: Array, now: list[Array]) -> tuple[Array, Array]:
        return (h := jnp.exp(now[1]) * h + now[0]), h

    _, states = jax.lax.scan(step, jnp.zeros_like(x[:, 0]), [x.swapaxes(0, 1), g.swapaxes(0, 1)])
    return states.swapaxes(0, 1)


def cross_entropy_z(logits: Array, label: Array) -> Array:
    z = 30 * jnp.tanh(logits / 30)
    total = jax.nn.logsumexp(z, -1)
    picked = jnp.take_along_axis(z, jnp.maximum(label, 0)[:, None], -1)[:, 0]
    return jnp.where(label == -100, 0, total - 0.9 * picked - 0.1 * z.mean(-1) + 1e-4 * total**2)


def jsd(student: Array, teacher: Array) -> Array:
    q, p = jax.nn.log_softmax(student), jax.nn.log_softmax(teacher)
    m = jnp.log((jnp.exp(p) + jnp.exp(q)) / 2)
    return (jnp.exp(p) * (p - m) + jnp.exp(q) * (q - m)).sum(-1, keepdims=True) / 2


def focal_loss(x: Array, label: Array) -> Array:
    hit = jnp.arange(x.shape[1]) == label[:, None]
    margin = jnp.where(hit, x, -x)
    return jnp.where(hit, -0.25, -0.75) * jax.nn.sigmoid(-margin) ** 2 * jax.nn.log_sigmoid(margin)


def giou_loss(a: Array, b: Array) -> Array:
    (x1, y1, x2, y2), (u1, v1, u2, v2) = _columns(a), _columns(b)
    low, high, relu = jnp.minimum, jnp.maximum, jax.nn.relu
    overlap = relu(low(x2, u2) - high(x1, u1)) * relu(low(y2, v2) - high(y1, v1))
    hull = (high(x2, u2) - low(x1, u1)) * (high(y2, v2) - low(y1, v1))
    covered = (x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - overlap
    return 1 - overlap / (covered + 1e-7) + (hull - covered) / (hull + 1e-7)


def lsq_quant(x: Array, step: Array) -> Array:
    level = jnp.clip(x / step, -8, 7)
    return (level + jax.lax.stop_gradient(jnp.round(level) - level)) * step


def block_fp8_quant(x: Array) -> tuple[Array, Array]:
    blocks = x.reshape(len(x), -1, 128)
    scale = jnp.maximum(jnp.abs(blocks).max(-1, keepdims=True), 1e-4) / 448
    return (blocks / scale).astype(jnp.float8_e4m3fn).reshape(x.shape), scale[..., 0]


def lion(param: Array, gradient: Array, moment: Array) -> tuple[Array, Array]:
    direction = jnp.sign(0.9 * moment + 0.1 * gradient)
    return param * (1 - 1e-3 * 0.1) - 1e-3 * direction, 0.99 * moment + 0.01 * gradient


def wave_step(u: Array, before: Array, speed: Array) -> Array:
    around = sum(jnp.roll(u, shift, axis) for axis in (0, 1) for shift in (1, -1))
    return 2 * u - before + speed**2 * (around - 4 * u)


def gaussian_kernel_sum(x: Array, y: Array, b: Array) -> Array:
    return jnp.exp(-((x[:, None] - y) ** 2).sum(-1) / 2) @ b


def bspline_kan(x: Array, coefficients: Array) -> Array:
    distance = jnp.abs(((x + 1) * 4 + 1)[..., None] - jnp.arange(11))
    basis = jax.nn.relu(2 - distance) ** 3 - 4 * jax.nn.relu(1 - distance) ** 3
    return (basis * coefficients).sum(-1) / 6


def splat_covariance(q: Array, scale: Array) -> Array:
    w, x, y, z = _columns(q / jnp.linalg.norm(q, axis=-1, keepdims=True))
    rotation = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    m = jnp.stack(rotation, -1).reshape(-1, 3, 3) * scale[:, None]
    return m @ m.mT


def _lorenz(state: Array) -> Array:
    x, y, z = _columns(state)
    return jnp.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], -1)


def lorenz_rk4(state: Array, h: float = 0.01) -> Array:
    k1 = _lorenz(state)
    k2 = _lorenz(state + h / 2 * k1)
    k3 = _lorenz(state + h / 2 * k2)
    return state + h / 6 * (k1 + 2 * k2 + 2 * k3 + _lorenz(state + h * k3))


def with_gradients(function: Callable[..., Any], leaves: list[int]) -> Any:
    """One compiled function of the inputs and the seeds, which gives the results and gradients."""

    def run(inputs: list[Array], seeds: list[Array]) -> list[Array]:
        def of_leaves(*values: Array) -> Any:
            given = dict(zip(leaves, values, strict=True))
            return jax.tree.leaves(function(*(given.get(i, x) for i, x in enumerate(inputs))))

        if not leaves:
            return list(of_leaves())
        outputs, pull_back = jax.vjp(of_leaves, *(inputs[each] for each in leaves))
        return [*outputs, *pull_back(seeds)]

    return jax.jit(run)
