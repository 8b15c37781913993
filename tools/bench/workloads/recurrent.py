"""Forward and backward of an LSTM, with a gradient for the output of every step."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agreement import Result, Results
from ..definition import WITH_BLAS, Case, Peers, Random, Target, workload
from ..libraries import Library

STEPS, BATCH, WIDTH = 100, 16, 64
SHAPES = {
    "weight_ih": (4 * WIDTH, WIDTH),
    "weight_hh": (4 * WIDTH, WIDTH),
    "bias_ih": (4 * WIDTH,),
    "bias_hh": (4 * WIDTH,),
}


def _weights(random: Random) -> dict[str, NDArray[np.float32]]:
    limit = WIDTH**-0.5
    return {n: random.uniform(-limit, limit, s).astype(np.float32) for n, s in SHAPES.items()}


def _case(
    library: Library, random: Random, forward: Callable[[Any], Any], leaves: Mapping[str, Any]
) -> Case:
    x, seed = map(library.tensor, random.randn(2, STEPS, BATCH, WIDTH).astype(np.float32))

    def results(evaluate: Callable[[], Any]) -> Results:
        found = {"outputs": forward(x)}
        found |= {
            f"gradient of {name}": each for name, each in zip(leaves, evaluate(), strict=True)
        }
        return {name: Result(library.array(each), 1e-4) for name, each in found.items()}

    names = {"grad": library.grad, "f": forward, "x": x, "leaves": [*leaves.values()], "seed": seed}
    return Case("grad(f(x), leaves, seed)", names, results)


@workload(
    "lstm-loop", "LSTM cell in a loop, 100 steps", columns=WITH_BLAS, target=Target(Peers.BEST, 2.5)
)
def lstm_loop(library: Library, random: Random) -> Case:
    lib, weights = library.module, _weights(random)
    arrays = {
        "weight_ih": weights["weight_ih"].T.copy(),
        "weight_hh": weights["weight_hh"].T.copy(),
        "bias": weights["bias_ih"] + weights["bias_hh"],
    }
    leaves = {name: library.tensor(array, grad=True) for name, array in arrays.items()}
    weight_ih, weight_hh, bias = leaves.values()

    def forward(x: Any) -> Any:
        h = c = lib.zeros([BATCH, WIDTH])
        outputs = []
        for x_t in x.unbind(0):
            i, f, g, o = (x_t @ weight_ih + h @ weight_hh + bias).chunk(4, 1)
            c = lib.sigmoid(f) * c + lib.sigmoid(i) * lib.tanh(g)
            h = lib.sigmoid(o) * lib.tanh(c)
            outputs.append(h)
        return lib.stack(outputs)

    return _case(library, random, forward, leaves)


@workload("lstm-layer", "nn.LSTM, 100 steps", columns=WITH_BLAS, target=Target(Peers.BEST, 1))
def lstm_layer(library: Library, random: Random) -> Case:
    is_torch = library.column.is_torch
    layer = library.module.nn.LSTM(WIDTH, WIDTH, **({} if is_torch else {"time_major": True}))
    leaves = {name: getattr(layer, f"{name}_l0") for name in SHAPES}
    for name, values in _weights(random).items():
        if is_torch:
            leaves[name].detach().copy_(library.tensor(values))
        else:
            leaves[name].set_value(values)
    return _case(library, random, lambda x: layer(x)[0], leaves)
