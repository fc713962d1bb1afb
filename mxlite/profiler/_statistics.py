"""Counts, totals and extremes, and the table or JSON that shows them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

Rows = dict[str, dict[str, float]]  # for each name, its Count, Total, Min, Max and Avg


class _Measure(NamedTuple):
    unit: str
    divisor: float  # from nanoseconds or bytes
    headings: dict[str, str]


_MEASURES = {
    "Time": _Measure(
        "ms", 1e6, {"Total": "Time (ms)", **{x: f"{x} Time (ms)" for x in ("Min", "Max", "Avg")}}
    ),
    "Memory": _Measure("kB", 1e3, {x: f"{x} Use (kB)" for x in ("Min", "Max", "Avg")}),
    "Counter": _Measure("", 1, {x: f"{x} Value" for x in ("Min", "Max", "Avg")}),
}


class _Figures(NamedTuple):
    number: int
    total: int
    least: int
    most: int

    def merged(self, other: _Figures | None) -> _Figures:
        if other is None:
            return self
        extremes = min(self.least, other.least), max(self.most, other.most)
        return _Figures(self.number + other.number, self.total + other.total, *extremes)

    def as_row(self, measure: _Measure) -> dict[str, float]:
        mean = self.total / self.number
        values = {"Total": self.total, "Min": self.least, "Max": self.most, "Avg": mean}
        return {"Count": self.number} | {x: values[x] / measure.divisor for x in measure.headings}


class Statistics:
    def __init__(self) -> None:
        self._figures: dict[tuple[str, str, str, str], _Figures] = {}

    def copy(self) -> Statistics:
        result = Statistics()
        result._figures = dict(self._figures)
        return result

    def add(self, measure: str, domain: str, name: str, detail: str, values: Sequence[int]) -> None:
        if values:
            key = measure, domain, name, detail
            figures = _Figures(len(values), sum(values), min(values), max(values))
            self._figures[key] = figures.merged(self._figures.get(key))

    def report(self, sort_by: str, ascending: bool, detailed: bool) -> Report:
        merged: dict[tuple[str, str, str], _Figures] = {}
        for (measure, domain, name, detail), figures in self._figures.items():
            key = measure, domain, f"{name} {detail}" if detailed and detail else name
            merged[key] = figures.merged(merged.get(key))
        rows = [(key, figures.as_row(_MEASURES[key[0]])) for key, figures in merged.items()]
        column = sort_by.capitalize()
        rows.sort(key=lambda row: row[1].get(column, row[1]["Max"]), reverse=not ascending)
        rows.sort(key=lambda row: row[0][1])
        report = Report({measure: {} for measure in _MEASURES})
        for (measure, domain, name), row in rows:
            report.groups[measure].setdefault(domain, {})[name] = row
        return report


class Report(NamedTuple):
    groups: dict[str, dict[str, Rows]]  # by measure and by domain

    def as_json(self) -> str:
        units = {name: measure.unit for name, measure in _MEASURES.items() if measure.unit}
        return json.dumps({**self.groups, "Unit": units}, indent=4)

    def as_table(self) -> str:
        lines = ["", "Profile Statistics:"]
        for measure, domains in self.groups.items():
            for domain, rows in domains.items():
                lines += [domain, "=" * 17, *_table(rows, _MEASURES[measure].headings), ""]
        return "\n".join(lines) + "\n"


def _table(rows: Rows, headings: dict[str, str]) -> list[str]:
    cells = [["Name", "Total Count", *headings.values()]]
    cells.append(["-" * len(heading) for heading in cells[0]])
    for name, row in rows.items():
        cells.append([name, str(row["Count"]), *(f"{row[column]:.4f}" for column in headings)])
    width = max(24, *map(len, rows))
    return [name.ljust(width) + "".join(f" {x:>16}" for x in rest) for name, *rest in cells]
