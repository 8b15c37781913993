"""Networks of linear layers: a classifier, and the solution of examples/burgers."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from ..libraries import Library
from .layers import composed

VISCOSITY = 0.01 / math.pi


def mlp(library: Library, widths: Sequence[int], activation: str = "ReLU") -> Any:
    nn = library.module.nn
    linears = [nn.Linear(*shape) for shape in itertools.pairwise(widths)]
    layers = [layer for linear in linears for layer in (linear, getattr(nn, activation)())]
    return nn.Sequential(*layers[:-1])


def burgers_solution(library: Library, widths: Sequence[int]) -> Any:
    """Maps columns of x and t to u, which meets the initial and the boundary conditions."""
    lib = library.module

    def forward(self: Any, x: Any, t: Any) -> Any:
        free = self.network(lib.concat([x, 2 * t - 1], 1))
        return t * (1 - x * x) * free - lib.sin(math.pi * x)

    return composed(library, forward, network=mlp(library, (2, *widths, 1), "Tanh"))


def burgers_loss(library: Library, solution: Any, x: Any, t: Any) -> Any:
    """The mean square of u_t + u u_x - viscosity u_xx."""
    x, t = x.detach(), t.detach()
    if library.column.is_torch:
        x.requires_grad = t.requires_grad = True
    else:
        x.stop_gradient = t.stop_gradient = False
    u = solution(x, t)
    ones = library.module.ones_like(u)
    u_x, u_t = library.grad(u, [x, t], ones, create_graph=True)
    (u_xx,) = library.grad(u_x, x, ones, create_graph=True)
    return (u_t + u * u_x - VISCOSITY * u_xx).square().mean()
