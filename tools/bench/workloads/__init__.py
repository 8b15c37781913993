"""The rows of the report. To add one, put a `@workload` function in one of these modules."""

from types import ModuleType

from ..definition import Workload
from . import files, fused, indexing, matmul, replay, small_ops, training


def _collect(*modules: ModuleType) -> dict[str, Workload]:
    found: dict[str, Workload] = {}
    for module in modules:
        for value in vars(module).values():
            if isinstance(value, Workload) and found.setdefault(value.name, value) is not value:
                raise ValueError(f"two workloads are named {value.name!r}")
    return found


WORKLOADS = _collect(small_ops, indexing, training, replay, matmul, files, fused)
MEANS = fused.MEANS
