"""Writes a report as JSON, and reads it back for another format."""

import json
from pathlib import Path
from typing import Any

from .definition import Growth, Mean, Peers, Scaling, Target, Unit
from .errors import BenchError
from .libraries import Column
from .report import Report, Row


def as_json(report: Report) -> str:
    document = {
        "cpu": report.cpu,
        "cores": report.cores,
        "python": report.python,
        "versions": dict(report.versions),
        "rounds": report.rounds,
        "rows": [_row_as_json(row) for row in report.rows],
        "means": [
            {
                "title": mean.title,
                "of": mean.workloads,
                "against": mean.target.against,
                "mean": ratio,
                "ratio": mean.target.ratio,
                "met": ratio >= mean.target.ratio,
                "floor": mean.floor,
            }
            for mean, ratio in report.mean_ratios()
        ],
    }
    return json.dumps(document, indent=2)


def read(path: Path) -> Report:
    """Takes the samples and the targets. Medians, ratios and verdicts are derived again."""
    try:
        report = _report_from(json.loads(path.read_text()))
        as_json(report)  # Fails on samples from which no median or ratio follows.
        return report
    except OSError as error:
        raise BenchError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise BenchError(f"{path} is not a report from --json: {error!r}") from error


def _row_as_json(row: Row) -> dict[str, object]:
    peers = [column for column in row.samples if column is not Column.GRADSMITH]
    return {
        "name": row.name,
        "title": row.title,
        "threads": row.threads,
        "unit": row.unit,
        "medians": {column: row.median(column) for column in row.samples},
        "ratios": {column: row.ratio(column) for column in peers},
        "left_out": dict(row.left_out),
        "target": _target_as_json(row),
        "samples": dict(row.samples),
    }


def _target_as_json(row: Row) -> dict[str, object] | None:
    target, met = row.target, row.meets_target
    if target is None:
        return None
    if isinstance(target, Growth):
        limit = {"baseline": target.baseline, "at_most": target.ratio}
        return {**limit, "growth": row.growth(), "met": met}
    if isinstance(target, Scaling):
        goal = {"baseline": target.baseline, "ranks": target.ranks, "ratio": target.ratio}
        return {**goal, "throughput": {c: row.throughput(c) for c in row.samples}, "met": met}
    return {"against": target.against, "ratio": target.ratio, "met": met}


def _report_from(document: Any) -> Report:
    rows: dict[tuple[str, int], Row] = {}
    for each in document["rows"]:
        name, threads = each["name"], each["threads"]
        target = _target_from(each["target"]) if each["target"] else None
        baseline = rows[target.baseline, threads] if isinstance(target, Growth | Scaling) else None
        samples, left_out = _by_column(each["samples"]), _by_column(each["left_out"])
        rows[name, threads] = Row(
            name, each["title"], threads, target, samples, baseline, left_out, Unit(each["unit"])
        )
    means = [
        Mean(m["title"], tuple(m["of"]), _ratio_from(m), m.get("floor")) for m in document["means"]
    ]
    machine = document["cpu"], document["cores"], document["python"]
    versions = _by_column(document["versions"])
    return Report(*machine, versions, document["rounds"], list(rows.values()), means)


def _by_column(values: dict[str, Any]) -> dict[Column, Any]:
    return {Column(name): value for name, value in values.items()}


def _target_from(target: Any) -> Target | Growth | Scaling:
    if "at_most" in target:
        return Growth(target["baseline"], target["at_most"])
    if "ranks" in target:
        return Scaling(target["baseline"], target["ranks"], target["ratio"])
    return _ratio_from(target)


def _ratio_from(target: Any) -> Target:
    against = target["against"]
    return Target(Peers(against) if against in list(Peers) else Column(against), target["ratio"])
