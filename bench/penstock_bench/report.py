"""Printing results as they come, and saving them as JSON."""

import json
import statistics
from dataclasses import asdict
from pathlib import Path

from .measure import Result
from .paths import DUCKDB, PENSTOCK_PATHS, STOCK

_ROW = "{:<10}{:<14}{:>10}{:>10}{:>7}{:>7}{:>9}{:>10}  {}"


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


class Report:
    def __init__(self, context: dict[str, object], heap_size: int, json_file: Path | None) -> None:
        self._context = context
        self._heap_size = heap_size
        self._json_file = json_file
        self._results: dict[tuple[str, str | None], Result] = {}

    @property
    def failures(self) -> int:
        return sum(result.error is not None for result in self._results.values())

    def print_header(self) -> None:
        names = "query,path,median ms,first ms,GB/s,CPU s,vs stock,vs DuckDB,vs ceiling"
        print(_ROW.format(*names.split(",")))

    def add(self, result: Result) -> None:
        self._results[result.query, result.path] = result
        print(self._row(result).rstrip())
        # Saving after each result leaves something behind when a time limit ends the run.
        if self._json_file:
            results = [self._record(each) for each in self._results.values()]
            self._json_file.write_text(json.dumps({**self._context, "results": results}, indent=1))

    def print_summary(self) -> None:
        for path in PENSTOCK_PATHS:
            results = [result for result in self._results.values() if result.path == path]
            if not results:
                continue
            means = []
            for other in (STOCK, DUCKDB, results[0].ceiling):
                ratios = [ratio for result in results if (ratio := self._speedup(result, other))]
                if len(ratios) == len(results):
                    means.append(f"{_times(statistics.geometric_mean(ratios))} {other}")
            if means:
                print(f"Geometric mean, {path}: {', '.join(means)}")

    def _speedup(self, result: Result, path: str | None) -> float | None:
        other = self._results.get((result.query, path))
        if other is None or other is result or other.error or result.error:
            return None
        return other.median / result.median

    def _gigabytes_per_second(self, result: Result) -> float:
        return self._heap_size / result.median / 1e9

    def _row(self, result: Result) -> str:
        if result.error:
            return f"{result.query:<10}{result.path:<14}FAILED: {result.error}"
        of_ceiling = self._speedup(result, result.ceiling)
        return _ROW.format(
            result.query,
            result.path,
            f"{result.median * 1000:.1f}",
            f"{result.seconds[0] * 1000:.1f}",
            # DuckDB does not read the heap.
            "" if result.path == DUCKDB else f"{self._gigabytes_per_second(result):.2f}",
            "" if result.mean_cpu is None else f"{result.mean_cpu:.2f}",
            _times(self._speedup(result, STOCK)),
            _times(self._speedup(result, DUCKDB)) if result.path in PENSTOCK_PATHS else "",
            "" if of_ceiling is None else f"{of_ceiling:.0%} of {result.ceiling}",
        )

    def _record(self, result: Result) -> dict[str, object]:
        if result.error:
            return asdict(result)
        return {
            **asdict(result),
            "median_seconds": result.median,
            "heap_gb_per_second": self._gigabytes_per_second(result),
            "vs_stock": self._speedup(result, STOCK),
            "vs_duckdb": self._speedup(result, DUCKDB),
            "vs_ceiling": self._speedup(result, result.ceiling),
        }
