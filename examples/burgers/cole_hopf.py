"""The exact solution of the problem, from the Cole-Hopf transformation."""

import math

import numpy as np
from numpy.typing import NDArray

VISCOSITY = 0.01 / math.pi
NODES = 150


def solution(x: NDArray[np.float64], t: NDArray[np.float64]) -> NDArray[np.float64]:
    """The initial values, averaged with the weights of a solution of the heat equation.

    The heat kernel is a Gaussian, so the integrals suit Gauss-Hermite quadrature.
    """
    nodes, weights = np.polynomial.hermite.hermgauss(NODES)
    sources = x[..., None] - np.sqrt(4 * VISCOSITY * t)[..., None] * nodes
    weights = weights * np.exp(-np.cos(np.pi * sources) / (2 * np.pi * VISCOSITY))
    return np.asarray(np.sum(-np.sin(np.pi * sources) * weights, -1) / np.sum(weights, -1))
