"""Runs a call in which a number that stands for a tensor is only known when the graph runs.

The compiled op takes such a number as a tensor with no axes. That would widen the results of narrow
inputs, or be rounded to their dtype, and a plain number does neither. So the tensor has the dtype
that the kernel computes in, and the results are then given the dtypes that a plain number gives.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .calls import Call


def with_tensors_for_numbers(
    call: Call,
    values: Sequence[Any],
    examples: Mapping[int, bool | int | float],
    convert: Callable[[Any, Any], Any],
) -> tuple[list[Any], list[Any]]:
    """Returns the values to run the call on, and the dtype that each result must then be given.

    `examples` has a plain number of the same kind for each traced one, by its position. `convert`
    makes a tensor of a given dtype from such a number or from a tensor.
    """
    kernel, dtypes = call.kernel, call.kernel.binary.dtypes
    outputs, _ = call.infer([examples.get(i, each) for i, each in enumerate(values)])
    promoted = {
        i: values[i].dtype
        for i, argument in enumerate(kernel.entry.arguments)
        if argument.is_promoted and i not in examples and isinstance(values[i], kernel.tensor)
    }
    floats = [each for each in promoted.values() if "float" in str(each)] or [call.default_dtype]
    real = dtypes["float64" if dtypes["float64"] in floats else "float32"]
    by_kind = {bool: dtypes["bool"], int: dtypes["int64"], float: real}
    # float8 is never promoted.
    wanted = {i: real for i, dtype in promoted.items() if "float8" in str(dtype)}
    wanted |= {i: by_kind[type(example)] for i, example in examples.items()}
    converted = [convert(v, wanted[i]) if i in wanted else v for i, v in enumerate(values)]
    return converted, [dtype for _, dtype in outputs]
