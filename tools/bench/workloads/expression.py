"""Builds the case for a workload that is one expression over arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agreement import Result, Results
from ..definition import Case
from ..libraries import Library


def expression_case(
    library: Library, expression: str, *, grad: bool, **arrays: NDArray[Any]
) -> Case:
    """Times `expression` over float32 copies of `arrays`; it may call the library as `lib`.

    With `grad`, the inputs need gradients, and the check compares those too: that shows that
    each library did record the expression.
    """
    inputs = {
        name: library.tensor(array.astype(np.float32), grad=grad) for name, array in arrays.items()
    }

    def results(evaluate: Callable[[], Any]) -> Results:
        output = evaluate()
        found = {"value": Result(library.array(output))}
        if grad:
            output.sum().backward()
            for name, tensor in inputs.items():
                found[f"gradient of {name}"] = Result(library.array(tensor.grad))
        return found

    return Case(expression, {"lib": library.module, **inputs}, results)
