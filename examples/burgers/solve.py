"""Solves Burgers' equation with a physics-informed network, which sees no value of the solution.

u_t + u u_x = (0.01 / pi) u_xx for -1 < x < 1 and 0 < t < 1, with u(x, 0) = -sin(pi x) and
u(-1, t) = u(1, t) = 0.
"""

import argparse
import math
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import cole_hopf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

import gradsmith as gs
from gradsmith import nn

WIDTH = 20
HIDDEN_LAYERS = 4
ITERATIONS_PER_ROUND = 500
CANDIDATES_PER_POINT = 8

Array = NDArray[np.float64]


class Solution(nn.Layer):
    """Meets the initial and the boundary conditions whatever its weights are."""

    def __init__(self) -> None:
        super().__init__()
        self.network = nn.Sequential()
        for inputs in [2] + [WIDTH] * (HIDDEN_LAYERS - 1):
            self.network.extend([nn.Linear(inputs, WIDTH), nn.Tanh()])
        self.network.append(nn.Linear(WIDTH, 1))

    def forward(self, x: gs.Tensor, t: gs.Tensor) -> gs.Tensor:
        free: gs.Tensor = self.network(gs.stack([x, 2 * t - 1], axis=1)).flatten()
        return t * (1 - x * x) * free - gs.sin(math.pi * x)


def residual(u: nn.Layer, points: gs.Tensor) -> gs.Tensor:
    """By how much `u` misses the equation at each (x, t)."""
    x, t = points.detach().unbind(1)
    x.stop_gradient = t.stop_gradient = False
    values: gs.Tensor = u(x, t)
    # Each value depends on its own point only, so the gradient of their sum holds the derivatives.
    u_x, u_t = gs.grad(values, [x, t], create_graph=True)
    assert u_x is not None and u_t is not None
    (u_xx,) = gs.grad(u_x, x, create_graph=True)
    assert u_xx is not None
    return u_t + values * u_x - cole_hopf.VISCOSITY * u_xx


def draw_points(u: nn.Layer, count: int, random: np.random.Generator) -> gs.Tensor:
    """Half spread evenly, and half in proportion to the residual, which finds the shock."""
    candidates = random.uniform([-1, 0], [1, 1], (CANDIDATES_PER_POINT * count, 2))
    misses = np.abs(residual(u, gs.to_tensor(candidates, "float32")).numpy().astype(np.float64))
    odds = misses + misses.mean()
    chosen = random.choice(candidates, count, replace=False, p=odds / odds.sum())
    return gs.to_tensor(chosen, "float32")


def train(rounds: int, count: int, seed: int) -> Solution:
    gs.seed(seed)
    random = np.random.default_rng(seed)
    u = Solution()
    optimizer = gs.optimizer.LBFGS(
        max_iter=ITERATIONS_PER_ROUND,
        tolerance_change=0,
        history_size=50,
        line_search_fn="strong_wolfe",
        parameters=u.parameters(),
    )

    def closure() -> gs.Tensor:
        optimizer.clear_grad()
        loss = residual(u, points).square().mean()
        loss.backward()
        return loss

    for _ in (progress := tqdm(range(rounds), unit="round", leave=False)):
        points = draw_points(u, count, random)
        optimizer.step(closure)
        progress.set_postfix(loss=f"{float(closure()):.2e}")
    return u


def evaluate(u: nn.Layer, x: Array, t: Array) -> Array:
    with gs.no_grad():
        values = u(gs.to_tensor(x.ravel(), "float32"), gs.to_tensor(t.ravel(), "float32"))
    return np.asarray(values.numpy(), np.float64).reshape(x.shape)


def plot(path: Path, x: Array, t: Array, found: Array, exact: Array, error: float) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 5.6), layout="constrained")
    figure.suptitle(f"Burgers' equation: relative L2 error {error:.1e}")
    fields, cuts = figure.subplots(2, 3)
    panels = {"Network": found, "Cole-Hopf reference": exact, "Difference": found - exact}
    for axes, (title, values) in zip(fields, panels.items(), strict=True):
        limit = np.abs(values).max()
        mesh = axes.pcolormesh(t, x, values, cmap="RdBu_r", vmin=-limit, vmax=limit)
        axes.set(title=title, xlabel="t", ylabel="x")
        figure.colorbar(mesh, ax=axes)
    for axes, moment in zip(cuts, [0.25, 0.5, 0.75], strict=True):
        row = np.abs(t[:, 0] - moment).argmin()
        axes.plot(x[row], exact[row], linewidth=3, color="silver", label="reference")
        axes.plot(x[row], found[row], "--", color="firebrick", label="network")
        axes.set(title=f"t = {t[row, 0]:g}", xlabel="x", ylabel="u")
    cuts[0].legend()
    figure.savefig(path, dpi=80)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rounds",
        type=int,
        default=16,
        help=f"each runs {ITERATIONS_PER_ROUND} iterations on new points (default: %(default)s)",
    )
    parser.add_argument("--points", type=int, default=2500, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--device", default="cpu", help="cpu, gpu or gpu:N (default: %(default)s)")
    parser.add_argument(
        "--plot", type=Path, default="burgers.png", metavar="PNG", help="default: %(default)s"
    )
    parser.add_argument(
        "--max-error",
        type=float,
        default=math.inf,
        metavar="FRACTION",
        help="fail if the relative L2 error is above this, such as 0.01",
    )
    arguments = parser.parse_args()
    for name in ("rounds", "points"):
        if getattr(arguments, name) < 1:
            parser.error(f"--{name} must be at least 1, got {getattr(arguments, name)}")
    if not 0 <= arguments.seed < 2**63:
        parser.error(f"--seed must be from 0 to 2**63 - 1, got {arguments.seed}")
    if arguments.plot.suffix != ".png" or not arguments.plot.parent.is_dir():
        parser.error(f"--plot must name a .png file in a folder that exists, got {arguments.plot}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if find_spec("matplotlib") is None:
        sys.exit("error: the plot needs matplotlib; install it with pip")
    try:
        gs.set_device(arguments.device)
    except (RuntimeError, ValueError) as problem:
        sys.exit(f"error: {problem}")

    began = time.perf_counter()
    u = train(arguments.rounds, arguments.points, arguments.seed)
    print(f"trained in {time.perf_counter() - began:.0f} s")

    x, t = np.meshgrid(np.linspace(-1, 1, 512), np.linspace(0, 1, 101))
    found, exact = evaluate(u, x, t), cole_hopf.solution(x, t)
    error = float(np.linalg.norm(found - exact) / np.linalg.norm(exact))
    print(f"relative L2 error: {error:.2e}")
    plot(arguments.plot, x, t, found, exact, error)
    print(f"plot: {arguments.plot}")
    if not error <= arguments.max_error:
        sys.exit(f"error: the relative L2 error {error:.2e} is above {arguments.max_error:g}")


if __name__ == "__main__":
    main()
