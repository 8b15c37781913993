"""Turns outcomes into lines with verdicts, and decides whether the run has failed."""

import statistics
from collections.abc import Mapping, Sequence

from tools.bench.definition import Mean
from tools.bench.formats import counted, format_ratio, format_seconds
from tools.bench.libraries import Column

from .definition import Outcome, Row

NAMES = {
    Column.GRADSMITH: "gradsmith",
    Column.TORCH: "PyTorch",
    Column.TORCH_COMPILE: "torch.compile",
}
LINES_OF_A_PROBLEM = 12


class Report:
    def __init__(self, rival: Column, means: Sequence[Mean]) -> None:
        self._rival = rival
        self._means = [each for each in means if each.target.against is rival]
        self._ratios: dict[str, float] = {}
        self._names: dict[str, list[str]] = {"agreed": [], "SKIPPED": [], "FAILED": []}

    @property
    def failed(self) -> bool:
        """A missed target is no failure, and nor is a row that PyTorch cannot run."""
        return bool(self._names["FAILED"])

    def add(self, row: Row, outcome: Outcome) -> str:
        """Records a row's outcome, and returns the text that reports it."""
        if outcome.problem:
            return self._add_problem(row, outcome)
        self._names["agreed"].append(row.name)
        if outcome.rehearsed:
            return f"{row.name}: the results agree"
        ratio = self._ratios[row.name] = _ratio(row, outcome)
        verdict = _verdict(ratio, row.targets[self._rival])
        # A run that is stopped before its summary still tells where the mean stood.
        so_far = "".join(
            f"; the mean so far {format_ratio(statistics.geometric_mean(self._ratios_in(mean)))}"
            for mean in self._means
            if row.name in mean.workloads
        )
        return f"{row.name:40} {verdict:26} {self._figures(row, outcome)}{so_far}"

    def summary(self) -> list[str]:
        lines = []
        for mean in self._means:
            if ratios := self._ratios_in(mean):
                verdict = _verdict(statistics.geometric_mean(ratios), mean.target.ratio)
                if len(ratios) < len(mean.workloads):
                    verdict += f", but by only {len(ratios)} of the {len(mean.workloads)} rows"
                lines.append(
                    f"Geometric mean of {mean.title}, beside {NAMES[self._rival]}: {verdict}"
                )
        lines.append(f"The results agree in {counted(len(self._names['agreed']), 'row')}.")
        for word in ("SKIPPED", "FAILED"):
            lines += [f"{word}: {', '.join(self._names[word])}"] if self._names[word] else []
        return lines

    def _add_problem(self, row: Row, outcome: Outcome) -> str:
        word = "FAILED" if outcome.culprit is Column.GRADSMITH else "SKIPPED"
        self._names[word].append(row.name)
        first, *rest = outcome.problem.splitlines()
        if len(rest) > LINES_OF_A_PROBLEM:
            rest[LINES_OF_A_PROBLEM:] = [f"  and {len(rest) - LINES_OF_A_PROBLEM} more lines"]
        if outcome.ours and not outcome.rehearsed:
            rest.append(f"  Its times, which do not count: {self._figures(row, outcome)}")
        return "\n".join([f"{row.name}: {word} in {NAMES[outcome.culprit]}: {first}", *rest])

    def _ratios_in(self, mean: Mean) -> list[float]:
        return [self._ratios[name] for name in mean.workloads if name in self._ratios]

    def _figures(self, row: Row, outcome: Outcome) -> str:
        ours, theirs = (_speeds(row, each) for each in (outcome.ours, outcome.theirs))
        copy = f"; the copy {outcome.copy_bandwidth / 1e9:.0f}" if outcome.copy_bandwidth else ""
        return f"{ours}; {NAMES[self._rival]} {theirs}{copy}"


def _ratio(row: Row, outcome: Outcome) -> float:
    """Above 1, gradsmith is the faster."""
    ours = min(outcome.ours.values())
    if row.bytes_moved and outcome.copy_bandwidth:
        return row.bytes_moved / ours / outcome.copy_bandwidth
    return min(outcome.theirs.values()) / ours


def _verdict(ratio: float, target: float | None) -> str:
    if target is None:
        return format_ratio(ratio)
    return f"{format_ratio(ratio)}, target {target:g}: {'met' if ratio >= target else 'MISSED'}"


def _speeds(row: Row, by_layout: Mapping[str, float]) -> str:
    def speed(seconds: float) -> str:
        if row.bytes_moved:
            return f"{row.bytes_moved / seconds / 1e9:.0f} GB/s"
        if row.flops:
            return f"{row.flops / seconds / 1e12:.0f} TFLOP/s"
        return format_seconds(seconds)

    return ", ".join(
        f"{speed(seconds)} in {layout}" if len(row.layouts) > 1 else speed(seconds)
        for layout, seconds in by_layout.items()
    )
