"""The ops that the two blocks take from ops.yaml, written with ordinary ops, to compare against."""

import math

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import Tensor


def _rms_norm(x: Tensor) -> Tensor:
    return x * gs.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return _rms_norm(total) * weight, total


def gated_group_rms_norm(x: Tensor, z: Tensor, weight: Tensor, groups: int = 4) -> Tensor:
    return _rms_norm((x * F.silu(z)).unflatten(-1, [groups, -1])).flatten(-2) * weight


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.gelu(gate, approximate=True) * up


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = gs.chunk(x, 2, -1)
    return gs.concat([a * cos - b * sin, b * cos + a * sin], -1)


def causal_softmax(x: Tensor, scale: float = 0.125) -> Tensor:
    future = gs.triu(gs.ones(x.shape[-2:], "bool"), 1)
    return F.softmax((x * scale).masked_fill(future, -math.inf))


def causal_conv1d(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = F.conv1d(x, weight[:, None], bias, padding=3, groups=len(bias))
    return F.silu(y[..., : x.shape[-1]])


def selective_scan(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, skip: Tensor
) -> Tensor:
    dt, outputs = F.softplus(delta), []
    state = gs.zeros([len(u), *a.shape], u.dtype)
    for t in range(u.shape[-1]):
        step = dt[:, :, t, None]
        state = gs.exp(step * a) * state + step * u[:, :, t, None] * b[:, None, :, t]
        outputs.append((state * c[:, None, :, t]).sum(-1))
    return gs.stack(outputs, -1) + skip[:, None] * u


def cross_entropy_z(logits: Tensor, label: Tensor, smoothing: float = 0.1) -> Tensor:
    z = 30 * gs.tanh(logits / 30)
    loss = F.cross_entropy(z, label, reduction="none", label_smoothing=smoothing)
    return loss + 1e-4 * gs.logsumexp(z, -1) ** 2 * (label != -100)
