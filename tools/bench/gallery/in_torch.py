"""The gallery's fused ops as they are usually written in PyTorch. Only its workers import this."""

import importlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any

torch: Any = importlib.import_module("torch")
F = torch.nn.functional

Tensor = Any
Function = Callable[..., Any]


def _rms_norm(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.gelu(gate, approximate="tanh") * up


def dyt(x: Tensor, alpha: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return gamma * torch.tanh(alpha * x) + beta


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return _rms_norm(total) * weight, total


def dropout_add_layer_norm(
    x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, keep: Tensor
) -> tuple[Tensor, Tensor]:
    total = x * keep / 0.9 + residual
    return F.layer_norm(total, weight.shape, weight, bias), total


def gated_group_rms_norm(x: Tensor, z: Tensor, weight: Tensor) -> Tensor:
    return _rms_norm((x * F.silu(z)).unflatten(-1, (4, -1))).flatten(-2) * weight


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def causal_softmax(x: Tensor) -> Tensor:
    future = torch.ones(x.shape[-2:], dtype=torch.bool, device=x.device).triu(1)
    return (x * 0.125).masked_fill(future, -math.inf).softmax(-1)


def causal_conv1d(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = F.conv1d(x, weight[:, None], bias, padding=3, groups=len(bias))
    return F.silu(y[..., : x.shape[-1]])


def _selective_step(
    h: Tensor, a: Tensor, dt: Tensor, u: Tensor, b: Tensor, c: Tensor
) -> tuple[Tensor, Tensor]:
    h = torch.exp(dt[..., None] * a) * h + (dt * u)[..., None] * b[:, None]
    return h, (h * c[:, None]).sum(-1)


def selective_scan(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, skip: Tensor
) -> Tensor:
    h, ys = 0, []
    for now in zip(*(each.unbind(-1) for each in (F.softplus(delta), u, b, c)), strict=True):
        h, y = _selective_step(h, a, *now)
        ys.append(y)
    return torch.stack(ys, -1) + skip[:, None] * u


def _hgrn_steps(h: Tensor, x: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
    states = []
    for xt, decay in zip(x.unbind(1), g.exp().unbind(1), strict=True):
        h = decay * h + xt
        states.append(h)
    return h, torch.stack(states, 1)


def hgrn(x: Tensor, g: Tensor) -> Tensor:
    return _hgrn_steps(0, x, g)[1]


def cross_entropy_z(logits: Tensor, label: Tensor) -> Tensor:
    z = 30 * torch.tanh(logits / 30)
    loss = F.cross_entropy(z, label, reduction="none", label_smoothing=0.1)
    return loss + 1e-4 * z.logsumexp(-1) ** 2 * (label != -100)


def jsd(student: Tensor, teacher: Tensor) -> Tensor:
    q, p = student.log_softmax(-1), teacher.log_softmax(-1)
    m = ((p.exp() + q.exp()) / 2).log()
    return (p.exp() * (p - m) + q.exp() * (q - m)).sum(-1, keepdim=True) / 2


def focal_loss(x: Tensor, label: Tensor) -> Tensor:
    t = F.one_hot(label, x.shape[1] + 1)[:, :-1].to(x.dtype)
    p = x.sigmoid()
    miss = (1 - p) * t + p * (1 - t)
    entropy = F.binary_cross_entropy_with_logits(x, t, reduction="none")
    return (0.25 * t + 0.75 * (1 - t)) * miss**2 * entropy


def giou_loss(a: Tensor, b: Tensor) -> Tensor:
    (x1, y1, x2, y2), (u1, v1, u2, v2) = a.unbind(-1), b.unbind(-1)
    low, high = torch.minimum, torch.maximum
    overlap = (low(x2, u2) - high(x1, u1)).relu() * (low(y2, v2) - high(y1, v1)).relu()
    hull = (high(x2, u2) - low(x1, u1)) * (high(y2, v2) - low(y1, v1))
    covered = (x2 - x1) * (y2 - y1) + (u2 - u1) * (v2 - v1) - overlap
    return 1 - overlap / (covered + 1e-7) + (hull - covered) / (hull + 1e-7)


def lsq_quant(x: Tensor, step: Tensor) -> Tensor:
    level = (x / step).clamp(-8, 7)
    return (level + (level.round() - level).detach()) * step


def block_fp8_quant(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.unflatten(-1, (-1, 128))
    scale = blocks.abs().amax(-1, keepdim=True).clamp(min=1e-4) / 448
    return (blocks / scale).to(torch.float8_e4m3fn).flatten(-2), scale[..., 0]


def lion(param: Tensor, gradient: Tensor, moment: Tensor) -> tuple[Tensor, Tensor]:
    direction = moment.lerp(gradient, 0.1).sign()
    return (param * (1 - 1e-3 * 0.1)).sub_(direction, alpha=1e-3), moment.lerp(gradient, 0.01)


def wave_step(u: Tensor, before: Tensor, speed: Tensor) -> Tensor:
    around = u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1)
    return 2 * u - before + speed**2 * (around - 4 * u)


def gaussian_kernel_sum(x: Tensor, y: Tensor, b: Tensor) -> Tensor:
    return torch.exp(-((x[:, None] - y) ** 2).sum(-1) / 2) @ b


def bspline_kan(x: Tensor, coefficients: Tensor) -> Tensor:
    knots, x = (torch.arange(15, dtype=x.dtype, device=x.device) - 3) / 4 - 1, x[..., None]
    basis = ((x >= knots[:-1]) & (x < knots[1:])).to(x.dtype)
    for k in (1, 2, 3):
        rising, falling = x - knots[: -k - 1], knots[k + 1 :] - x
        basis = (rising * basis[..., :-1] + falling * basis[..., 1:]) / (k / 4)
    return (basis * coefficients).sum(-1)


def splat_covariance(q: Tensor, scale: Tensor) -> Tensor:
    w, x, y, z = F.normalize(q, dim=-1).unbind(-1)
    rotation = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)),
        *(2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)),
        *(2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)),
    ]
    m = torch.stack(rotation, -1).view(-1, 3, 3) * scale[:, None]
    return m @ m.mT


def _lorenz(state: Tensor) -> Tensor:
    x, y, z = state.unbind(-1)
    return torch.stack([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], -1)


def lorenz_rk4(state: Tensor, h: float = 0.01) -> Tensor:
    k1 = _lorenz(state)
    k2 = _lorenz(state + h / 2 * k1)
    k3 = _lorenz(state + h / 2 * k2)
    return state + h / 6 * (k1 + 2 * k2 + 2 * k3 + _lorenz(state + h * k3))


def eager(name: str) -> Function:
    function: Function = globals()[name]
    return function


def _compile(function: Function) -> Function:
    result: Function = torch.compile(function, fullgraph=True, dynamic=False)
    return result


def _selective_scan_as_operator(
    u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor, skip: Tensor
) -> Tensor:
    def step(h: Tensor, now: list[Tensor]) -> tuple[Tensor, Tensor]:
        h, y = _selective_step(h, a, *now)
        return h.clone(), y  # The operator refuses a state that its backward pass also saves.

    sequences = [each.movedim(-1, 0).contiguous() for each in (F.softplus(delta), u, b, c)]
    _, ys = torch._higher_order_ops.scan(step, u.new_zeros(len(u), *a.shape), sequences)
    return ys.movedim(0, -1) + skip[:, None] * u


def _hgrn_in_chunks(steps: Function, x: Tensor, g: Tensor) -> Tensor:
    # With a gradient, the first state is like the later ones, and one graph serves them all.
    h, chunks = torch.zeros(x[:, 0].shape, device=x.device, requires_grad=True), []
    for chunk in zip(x.split(32, 1), g.split(32, 1), strict=True):
        h, states = steps(h, *chunk)
        chunks.append(states)
    return torch.cat(chunks, 1)


def compiled(name: str) -> Function:
    """A scan's whole loop takes too long to compile. docs/benchmarking.md compares other forms."""
    if name == "selective_scan":
        return _compile(_selective_scan_as_operator)
    if name == "hgrn":
        return partial(_hgrn_in_chunks, _compile(_hgrn_steps))
    return _compile(eager(name))
