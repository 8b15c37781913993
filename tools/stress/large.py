"""Each family of kernels, on tensors of more than 2^31 elements. It needs 20 GiB.

The tensors are zero but for a few elements on either side of position 2^31, so that each expected
value is plain, and a position that is cut to 32 bits gives another.
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gradsmith as gs
from gradsmith.nn import functional

from .gauges import Finding, peak_bytes, reset_peak

ROWS, COLUMNS = 2**15 + 1, 2**16
COUNT = ROWS * COLUMNS
MARKS = {5: 1, 2**31 - 1: 2, 2**31: 3, COUNT - 2: 9}
LAST = COUNT - 2

# Gives what it found and what is expected.
Case = Callable[[], tuple[object, object]]


def _marked(dtype: str = "int8") -> gs.Tensor:
    x = gs.zeros([COUNT], dtype)
    for position, value in MARKS.items():
        x[position] = value
    return x


def _matrix(dtype: str = "int8") -> gs.Tensor:
    return _marked(dtype).reshape([ROWS, COLUMNS])


def _marks(x: gs.Tensor, moved: Callable[[int], int] = int) -> list[Any]:
    flat = x.flatten()
    return [flat[moved(position)].item() for position in MARKS]


def _gradients() -> tuple[object, object]:
    (x := _marked("float16")).stop_gradient = False
    x.square().sum().backward()
    assert x.grad is not None
    return _marks(x.grad), [2, 4, 6, 18]


def _indexed_write() -> tuple[object, object]:
    x = _marked()
    x[gs.to_tensor([2**31, LAST])] = gs.to_tensor([7, 8])
    x[x == 2] = 6
    return _marks(x), [1, 6, 7, 8]


def _overlapping_copy() -> tuple[object, object]:
    x = _marked()
    x[1:] = x[:-1]
    return _marks(x, lambda at: at + 1), [1, 2, 3, 9]


def _stored(name: str) -> tuple[object, object]:
    with tempfile.TemporaryDirectory() as folder:
        gs.save({"x": _marked()}, Path(folder, name))
        return _marks(gs.load(Path(folder, name))["x"]), [1, 2, 3, 9]


def _random() -> tuple[object, object]:
    x = gs.randint(0, 100, [COUNT], "int8")
    start, end = x[:COLUMNS], x[2**31 :]
    return (end.min().item(), end.max().item(), bool((start == end).all())), (0, 99, False)


def _softmax() -> tuple[object, object]:
    found = functional.softmax(_matrix("float16"))[-1, -2].item()
    return round(found, 3), round(np.exp(9) / (np.exp(9) + np.exp(3) + COLUMNS - 2), 3)


def _pool() -> tuple[object, object]:
    pooled = functional.max_pool2d(_matrix("float16")[None, None], [1, 4])
    return _marks(pooled, lambda at: at // 4), [1, 2, 3, 9]


def _transposed(at: int) -> int:
    return at % COLUMNS * ROWS + at // COLUMNS


CASES: dict[str, Case] = {
    "elementwise": lambda: (_marks(_marked() * 2 + 1), [3, 5, 7, 19]),
    "in place, broadcast": lambda: (
        _marks(_matrix().add_(gs.ones([ROWS, 1], "int8"))),
        [2, 3, 4, 10],
    ),
    "cast": lambda: (_marks(_marked().astype("bfloat16")), [1, 2, 3, 9]),
    "sum": lambda: ((_marked() + 1).sum().item(), COUNT + 15),
    "mean": lambda: (_marked("float16").add_(2).mean().item(), 2),
    "sum of rows": lambda: (_matrix().sum(1)[-2:].tolist(), [2, 12]),
    "max of columns": lambda: (_matrix().max(0)[-2:].tolist(), [9, 2]),
    "argmax": lambda: (_marked("float32").argmax().item(), LAST),
    "cumsum": lambda: (_marks(_marked("float32").cumsum(0)), [1, 3, 6, 15]),
    "nonzero": lambda: (_marked().nonzero().flatten().tolist(), list(MARKS)),
    "mask": lambda: (_marked()[_marked() > 1].tolist(), [2, 3, 9]),
    "indexed read": lambda: (_marked()[gs.to_tensor(list(MARKS))].tolist(), [1, 2, 3, 9]),
    "indexed write": _indexed_write,
    "overlapping copy": _overlapping_copy,
    "reversed copy": lambda: (_marks(_marked()[::-1].clone(), lambda at: ~at), [1, 2, 3, 9]),
    "transposed copy": lambda: (_marks(_matrix().T.contiguous(), _transposed), [1, 2, 3, 9]),
    "concat": lambda: (_marks(gs.concat([gs.ones([3], "int8"), _marked()])[3:]), [1, 2, 3, 9]),
    "random": _random,
    "softmax": _softmax,
    "pool": _pool,
    "gradient": _gradients,
    "NumPy": lambda: (_marks(gs.to_tensor(_marked().numpy())), [1, 2, 3, 9]),
    "DLPack": lambda: (np.from_dlpack(_marked())[list(MARKS)].tolist(), [1, 2, 3, 9]),
    "safetensors": lambda: _stored("large.safetensors"),
    "Paddle's format": lambda: _stored("large.pdparams"),
}


def check() -> Iterator[Finding]:
    for name, case in CASES.items():
        reset_peak()
        start = time.perf_counter()
        found, expected = case()
        figures = f"{time.perf_counter() - start:.1f} s, {peak_bytes() / 2**30:.0f} GiB"
        if found != expected:
            figures = f"{found}, not {expected}"
        yield Finding(f"{COUNT:,} elements: {name}", figures, found == expected)
