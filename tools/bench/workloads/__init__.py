"""The rows that workers time. To add one, put a `@workload` function in one of these modules."""

from collections.abc import Iterable
from types import ModuleType

from ..definition import Workload
from . import (
    files,
    fused,
    indexing,
    inference,
    kernels,
    large_models,
    matmul,
    recurrent,
    replay,
    small_ops,
    training,
)


def _found_in(*modules: ModuleType) -> list[Workload]:
    """The modules' workloads, whether alone or in lists."""
    values = [value for module in modules for value in vars(module).values()]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, Workload)]


def _by_name(workloads: Iterable[Workload]) -> dict[str, Workload]:
    found: dict[str, Workload] = {}
    for each in workloads:
        if found.setdefault(each.name, each) is not each:
            raise ValueError(f"two workloads are named {each.name!r}")
    return found


FAMILIES = {
    "small": _found_in(small_ops),
    "indexing": _found_in(indexing),
    "kernels": _found_in(kernels),
    "matmul": _found_in(matmul),
    "recurrent": _found_in(recurrent),
    "training": _found_in(training),
    "inference": _found_in(replay, inference),
    "models": _found_in(large_models),
    "files": _found_in(files),
    "formulas": _found_in(fused),
}
WORKLOADS = _by_name(each for family in FAMILIES.values() for each in family)
MEANS = [*kernels.MEANS, *fused.MEANS, *large_models.MEANS]
