"""The arithmetic of random programs: each op on complex numbers, and what its gradient needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Op:
    model: Callable
    # For each input, what its gradient is computed from: "r", the result, if that alone is
    # enough, and else inputs by number.
    needs: tuple
    attributes: tuple = ()
    # How far the inputs are from a pole or a kink, where rounding would decide the derivative.
    margin: Callable = lambda *inputs: 1


def _softmax(a):
    return np.exp(a) / np.exp(a).sum(-1, keepdims=True)


def _clip(a):
    return np.where(a.real < -0.3, -0.3, np.where(a.real > 0.7, 0.7, a))


ELEMENTWISE = {
    "add": Op(np.add, ("", "")),
    "subtract": Op(np.subtract, ("", "")),
    "multiply": Op(np.multiply, ("1", "0")),
    "divide": Op(np.divide, ("1", "01"), margin=lambda a, b: b / 10),
    "maximum": Op(
        lambda a, b: np.where(a.real > b.real, a, b), ("01", "01"), margin=lambda a, b: a - b
    ),
    "hypot": Op(lambda a, b: np.sqrt(a * a + b * b), ("01", "01"), margin=np.hypot),
    "lerp": Op(lambda a, b, w: a + w * (b - a), ("2", "2", "01")),
    "neg": Op(np.negative, ("",)),
    "scale": Op(lambda a: a * 0.75 + 0.5, ("",), (0.75, 0.5)),
    "floor": Op(lambda a: np.floor(a.real), ("",), margin=lambda a: a - np.round(a)),
    "square": Op(np.square, ("0",)),
    "sin": Op(np.sin, ("0",)),
    "cos": Op(np.cos, ("0",)),
    "silu": Op(lambda a: a / (1 + np.exp(-a)), ("0",)),
    "abs": Op(lambda a: a * np.sign(a.real), ("0",), margin=lambda a: a),
    "clip": Op(_clip, ("0",), (-0.3, 0.7), lambda a: (a + 0.3) * (a - 0.7)),
    "log": Op(np.log, ("0",), margin=lambda a: np.maximum(a, 0) / 10),
    "exp": Op(np.exp, ("r",)),
    "tanh": Op(np.tanh, ("r",)),
    "sigmoid": Op(lambda a: 1 / (1 + np.exp(-a)), ("r",)),
    "relu": Op(lambda a: a * (a.real > 0), ("r",), margin=lambda a: a),
    "sqrt": Op(np.sqrt, ("r",), margin=lambda a: np.maximum(a, 0) / 10),
    "reciprocal": Op(np.reciprocal, ("r",), margin=lambda a: a / 10),
}

# These want an axis that is not empty.
ALONG_AN_AXIS = {
    "softmax": Op(_softmax, ("r",)),
    "flip": Op(lambda a: a[..., ::-1], ("",), ([-1],)),
    "sum": Op(lambda a: a.sum(-1), ("",), (-1,)),
    "mean": Op(lambda a: a.mean(0), ("",), (0,)),
    "prod": Op(lambda a: a.prod(-1), ("0",), (-1,)),
    "assign": Op(np.copy, ("",)),
}
