"""Printing results as they come, and saving them as JSON."""

import json
from pathlib import Path

from .measure import Result
from .paths import ALL_PATHS, DUCKDB, PENSTOCK_PATHS, STOCK

_ROW = "{:<16}{:<14}{:>10}{:>10}{:>5}{:>7}{:>7}{:>9}{:>10}  {:<22}{}"


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


class Report:
    def __init__(self, context: dict[str, object], json_file: Path | None) -> None:
        self._context = context
        self._json_file = json_file
        self.results: dict[tuple[str, str | None], Result] = {}

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results.values() if result.error is not None]

    @property
    def queries(self) -> list[str]:
        return list(dict.fromkeys(query for query, _ in self.results))

    @property
    def paths(self) -> list[str]:
        return [path for path in ALL_PATHS if any(path == ran for _, ran in self.results)]

    def print_header(self) -> None:
        names = (
            "query,path,median ms,first ms,runs,GB/s,CPU s,vs stock,vs DuckDB,offloaded,vs ceiling"
        )
        print(_ROW.format(*names.split(",")))

    def add(self, result: Result) -> None:
        self.results[result.query, result.path] = result
        print(self._row(result).rstrip())
        # Saving after each result leaves something behind when a time limit ends the run.
        if self._json_file:
            results = [self._record(each) for each in self.results.values()]
            self._json_file.write_text(json.dumps({**self._context, "results": results}))

    def speedup(self, result: Result, path: str | None) -> float | None:
        other = self.results.get((result.query, path))
        if other is None or other is result or other.error or result.error:
            return None
        return other.median / result.median

    def _gigabytes_per_second(self, result: Result) -> float:
        return result.heap_bytes / result.median / 1e9

    def _row(self, result: Result) -> str:
        if result.error:
            return f"{result.query:<16}{result.path:<14}FAILED: {result.error}"
        of_ceiling = self.speedup(result, result.ceiling)
        return _ROW.format(
            result.query,
            result.path,
            f"{result.median * 1000:.1f}",
            f"{result.seconds[0] * 1000:.1f}",
            len(result.seconds),
            # DuckDB does not read the heap.
            "" if result.path == DUCKDB else f"{self._gigabytes_per_second(result):.2f}",
            "" if result.mean_cpu is None else f"{result.mean_cpu:.2f}",
            _times(self.speedup(result, STOCK)),
            _times(self.speedup(result, DUCKDB)) if result.path in PENSTOCK_PATHS else "",
            result.offloaded,
            "" if of_ceiling is None else f"{of_ceiling:.0%} of {result.ceiling}",
        )

    def _record(self, result: Result) -> dict[str, object]:
        if result.error:
            return vars(result)
        return {
            **vars(result),
            "median_seconds": result.median,
            "heap_gb_per_second": self._gigabytes_per_second(result),
            "vs_stock": self.speedup(result, STOCK),
            "vs_duckdb": self.speedup(result, DUCKDB),
            "vs_ceiling": self.speedup(result, result.ceiling),
        }
