"""Gives a model the same seeded weights in every library."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..definition import Random
from ..libraries import Library
from .layers import descendants

LARGE_TABLE, FOLDED_ROWS = 100_000, 1000


@dataclass(frozen=True)
class _Weight:
    parameter: Any
    is_linear: bool
    is_turned: bool
    """PyTorch keeps a linear layer's matrix as [out, in], and the others as [in, out]."""


class Weights:
    """A model's trainable parameters, by name. Arrays come and go in Paddle's layout."""

    def __init__(self, library: Library, model: Any, seed: int) -> None:
        self._library, self._seed = library, seed
        is_torch = library.column.is_torch
        linear = {id(each.weight) for each in descendants(library, model, library.module.nn.Linear)}
        self._weights = {
            name: _Weight(each, id(each) in linear, is_torch and id(each) in linear)
            for name, each in sorted(model.named_parameters(), key=lambda pair: pair[0])
            # Paddle counts a batch norm's statistics among the parameters.
            if is_torch or not each.stop_gradient
        }

    @property
    def parameters(self) -> list[Any]:
        return [weight.parameter for weight in self._weights.values()]

    def initial(self) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """Drawn anew, one at a time, since a kept copy would count as the library's memory."""
        random = Random(self._seed)
        for name, weight in self._weights.items():
            shape = tuple(weight.parameter.shape)[:: -1 if weight.is_turned else 1]
            if len(shape) == 1:
                # A vector called "weight" is the scale of a norm. That of a "damped_norm" starts
                # near zero, as is usual at the end of a deep network's residual branches.
                is_scale = name.endswith("weight") and not name.endswith("damped_norm.weight")
                centre, limit = float(is_scale), 0.05
            else:
                # This variance keeps the signal's size from layer to layer.
                fan_in = shape[0] if weight.is_linear else math.prod(shape[1:])
                centre, limit = 0.0, math.sqrt(3 / fan_in)
            yield name, random.uniform(centre - limit, centre + limit, shape).astype(np.float32)

    def reset(self) -> None:
        for name, values in self.initial():
            weight = self._weights[name]
            if self._library.column.is_torch:
                source = self._library.module.from_numpy(values.T if weight.is_turned else values)
                weight.parameter.detach().copy_(source)
            else:
                weight.parameter.set_value(values)

    def gradients(self) -> dict[str, NDArray[Any]]:
        found = {name: self._array(name, w.parameter.grad) for name, w in self._weights.items()}
        return {name: _folded(values) for name, values in found.items()}

    def changes(self) -> dict[str, NDArray[Any]]:
        """How far every weight is from its initial value."""
        return {
            name: _folded(self._array(name, self._weights[name].parameter) - values)
            for name, values in self.initial()
        }

    @property
    def large_tables(self) -> list[str]:
        return [name for name, w in self._weights.items() if _is_large(w.parameter.shape)]

    def _array(self, name: str, tensor: Any) -> NDArray[Any]:
        array = self._library.array(tensor.to_dense() if self._library.column.is_torch else tensor)
        return array.T if self._weights[name].is_turned else array


def _is_large(shape: Sequence[int]) -> bool:
    return shape[0] >= LARGE_TABLE and shape[0] % FOLDED_ROWS == 0


def _folded(array: NDArray[Any]) -> NDArray[Any]:
    """Sums a large table's blocks of rows, which spares the check hundreds of megabytes."""
    if not _is_large(array.shape):
        return array
    return np.asarray(array.reshape(-1, FOLDED_ROWS, *array.shape[1:]).sum(0))


def seeded(library: Library, model: Any, random: Random) -> Weights:
    """Sets the model's weights from `random`."""
    weights = Weights(library, model, int(random.randint(2**31)))
    weights.reset()
    return weights
