"""The end of a run's output: a line for each query, each group's means, and the failures."""

import statistics

from .measure import Result
from .paths import DUCKDB, PENSTOCK_PATHS, STOCK
from .queries import GROUPS
from .report import Report

_LONGEST_ERROR = 160


def _print_table(rows: list[list[str]]) -> None:
    """The first and last columns are text, and the rest are figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *figures, last in rows:
        cells = [cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=False)]
        print(" ".join([first.ljust(widths[0]), *cells, "", last]).rstrip())


def _cells(report: Report, result: Result | None, baseline: str | None) -> list[str]:
    milliseconds, ratio = "", None
    if result and result.error:
        milliseconds = "FAILED"
    elif result:
        milliseconds = f"{result.median * 1000:.{1 if result.median < 0.1 else 0}f}"
        ratio = report.speedup(result, baseline)
    return [milliseconds, f"{ratio:.2f}x" if ratio else ""] if baseline else [milliseconds]


def baseline_of(path: str, paths: list[str]) -> str | None:
    if path not in PENSTOCK_PATHS:
        return None
    return DUCKDB if PENSTOCK_PATHS[path].cached and DUCKDB in paths else STOCK


def _print_queries(report: Report, queries: list[str], paths: list[str]) -> None:
    baselines = {path: baseline_of(path, paths) for path in paths}
    header = ["ms"]
    for path, baseline in baselines.items():
        header += [path, f"/{baseline}"] if baseline else [path]
    rows = [[*header, "offloaded"]]
    for query in queries:
        results = {path: report.results.get((query, path)) for path in paths}
        cells = [cell for p in paths for cell in _cells(report, results[p], baselines[p])]
        offloaded = dict.fromkeys(r.offloaded for r in results.values() if r and r.offloaded)
        rows.append([query, *cells, " | ".join(offloaded)])
    _print_table(rows)


def _groups(queries: list[str]) -> dict[str, list[str]]:
    groups = {name: members for name, members in GROUPS.items() if set(members) <= set(queries)}
    if "listed" in groups:
        del groups["scans"]
    others = [query for query in queries if not any(query in group for group in groups.values())]
    return groups | ({"others" if groups else "all": others} if others else {})


def _mean(report: Report, queries: list[str], path: str, baseline: str | None) -> str | None:
    results = [result for query in queries if (result := report.results.get((query, path)))]
    ratios = {r.query: ratio for r in results if (ratio := report.speedup(r, baseline))}
    if not ratios:
        return None
    worst = min(ratios, key=lambda query: ratios[query])
    partly = f", only {len(ratios)} of {len(queries)}" if len(ratios) < len(queries) else ""
    mean = statistics.geometric_mean(ratios.values())
    return f"{mean:.2f}x {baseline} ({worst} {ratios[worst]:.2f}x{partly})"


def _print_means(report: Report, queries: list[str], paths: list[str]) -> None:
    lines = []
    for group, members in _groups(queries).items():
        for path in (path for path in paths if path in PENSTOCK_PATHS):
            first = report.results.get((members[0], path))
            others = [STOCK, DUCKDB, *([first.ceiling] if first and group == "scans" else [])]
            means = [mean for other in others if (mean := _mean(report, members, path, other))]
            if means:
                lines.append(f"{group:<9}{path:<11}{', '.join(means)}")
    if lines:
        print("\nGeometric means (and the worst query)", *lines, sep="\n")


def _print_failures(report: Report) -> None:
    places: dict[str, list[str]] = {}
    for result in report.failures:
        error = str(result.error)[:_LONGEST_ERROR]
        places.setdefault(error, []).append(f"{result.query}/{result.path}")
    for error, where in places.items():
        print(f"FAILED {' '.join(where)}: {error}")


def print_summary(report: Report) -> None:
    queries, paths = report.queries, report.paths
    _print_queries(report, queries, paths)
    _print_means(report, queries, paths)
    _print_failures(report)
