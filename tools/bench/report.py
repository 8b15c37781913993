"""The results of a run, and the ratios and verdicts that follow from them."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .definition import RIVALS, Growth, Mean, Peers, Scaling, Target, Unit
from .libraries import Column


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    threads: int
    target: Target | Growth | Scaling | None
    samples: Mapping[Column, Sequence[float]]
    """The cost of one evaluation, in each round."""
    baseline: "Row | None" = None
    """The row that a growth or scaling target names, from the same rounds."""
    left_out: Mapping[Column, str] = field(default_factory=dict)
    unit: Unit = Unit.SECONDS

    def median(self, column: Column) -> float:
        return statistics.median(self.samples[column])

    @property
    def has_rival(self) -> bool:
        return any(each in self.samples for each in RIVALS)

    def opponent(self, against: Column | Peers) -> Column:
        if isinstance(against, Column):
            return against
        return min((each for each in against.columns if each in self.samples), key=self.median)

    def ratio(self, against: Column | Peers) -> float:
        """How many times as fast, or as small, gradsmith is."""
        return self.median(self.opponent(against)) / self.median(Column.GRADSMITH)

    def growth(self, column: Column = Column.GRADSMITH) -> float:
        """How many times as long as for the baseline a library takes."""
        assert self.baseline is not None
        return self.median(column) / self.baseline.median(column)

    def throughput(self, column: Column = Column.GRADSMITH) -> float:
        """How many times as many batches a second as in the baseline a library gets through."""
        assert isinstance(self.target, Scaling)
        return self.target.ranks / self.growth(column)

    @property
    def meets_target(self) -> bool | None:
        if self.target is None:
            return None
        if isinstance(self.target, Growth):
            return self.growth() <= self.target.ratio
        if isinstance(self.target, Scaling):
            return self.throughput() >= self.target.ratio
        return self.ratio(self.target.against) >= self.target.ratio


@dataclass(frozen=True)
class Report:
    cpu: str
    cores: int
    python: str
    versions: Mapping[Column, str]
    rounds: int
    """The most that a row had."""
    rows: Sequence[Row]
    means: Sequence[Mean] = ()

    def by_threads(self) -> dict[int, list[Row]]:
        sections: dict[int, list[Row]] = {}
        for row in self.rows:
            sections.setdefault(row.threads, []).append(row)
        return sections

    def worst(self, mean: Mean) -> tuple[str, float]:
        """The name and the ratio of the mean's workload in which gradsmith does worst."""
        names = set(mean.workloads)
        rows = [row for row in self.rows if row.threads == 1 and row.name in names]
        ratio, name = min((row.ratio(mean.target.against), row.name) for row in rows)
        return name, ratio

    def mean_ratios(self) -> list[tuple[Mean, float]]:
        """Those whose workloads all ran at one thread."""
        rows = {row.name: row for row in self.rows if row.threads == 1}
        return [
            (mean, statistics.geometric_mean(rows[n].ratio(mean.target.against) for n in names))
            for mean in self.means
            if set(names := mean.workloads) <= rows.keys()
        ]
