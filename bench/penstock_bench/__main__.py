"""The order of a run: choose the paths, load the data, measure, report."""

import platform
import subprocess
import sys

import psycopg

from . import BenchmarkError, ceilings, chart, duck, load, options, paths, postgres, progress
from .measure import Bench, QueryRunner
from .processes import CORES
from .queries import GROUPS
from .report import Report
from .summary import print_summary


def _find_gpu(requested_paths: list[str]) -> str | None:
    try:
        return ceilings.gpu_name()
    except BenchmarkError as error:
        for name, path in paths.PENSTOCK_PATHS.items():
            if name in requested_paths and path.main_device == "gpu":
                raise BenchmarkError(f"the path {name} needs a GPU: {error}") from error
        return None


def _choose_paths(requested: list[str] | None, has_gpu: bool, has_cache: bool) -> list[str]:
    chosen = requested or paths.default_paths(has_gpu, has_cache)
    for name, path in paths.PENSTOCK_PATHS.items():
        if name in chosen and path.cached and not has_cache:
            raise BenchmarkError(f"the path {name} needs penstock.cache, which this server lacks")
    if paths.DUCKDB in chosen and not duck.is_installed():
        if requested:
            raise BenchmarkError("the path duckdb needs DuckDB, which this bundle leaves out")
        progress("Skipping DuckDB, which this bundle leaves out")
        chosen.remove(paths.DUCKDB)
    return chosen


def _prepare(settings: options.Options, has_gpu: bool) -> Bench:
    with postgres.Session() as session:
        server = postgres.describe_server(session)
        chosen = _choose_paths(settings.paths, has_gpu, server.has_cache)
        duckdb_file = None
        if paths.DUCKDB in chosen:
            duckdb_file = server.data_directory.with_name(f"scale-{settings.scale:g}.duckdb")
        load.load(session, settings.queries, settings.scale, duckdb_file)
        tables = load.tables_of(settings.queries, settings.scale)
        heaps = {str(table): postgres.describe_heap(session, server, table) for table in tables}
    database = duck.Database(duckdb_file) if duckdb_file else None
    return Bench(settings, chosen, has_gpu, server, heaps, database)


def _conclude(settings: options.Options, report: Report) -> None:
    if report.failures:
        raise BenchmarkError(f"{len(report.failures)} of the measurements failed")
    progress("Every answer matched penstock.mode = off")
    if settings.scale == 1 and any(query.name in GROUPS["tpch"] for query in settings.queries):
        verdict = "matched" if settings.answers else "were not checked: that takes --answers"
        progress(f"TPC-H's published answers {verdict}")


def _run(settings: options.Options) -> None:
    gpu = _find_gpu(settings.paths or [])
    bench = _prepare(settings, gpu is not None)
    context: dict[str, object] = {
        "postgresql": bench.server.version,
        "duckdb": bench.duckdb.version if bench.duckdb else None,
        "linux": platform.release(),
        "cores": CORES,
        "gpu": gpu,
        "scale": settings.scale,
        "heap_bytes": sum(heap.size for heap in bench.heaps.values()),
    }
    setup = ", ".join(f"{name} {value or 'none'}" for name, value in context.items())
    progress(setup)

    report = Report({**context, "settings": bench.server.settings}, settings.json)
    print()
    report.print_header()
    for query in settings.queries:
        for result in QueryRunner(bench, query).results():
            report.add(result)
        print()
    progress(setup)
    print_summary(report)
    if settings.chart:
        settings.chart.write_text(chart.draw(report, setup), encoding="utf-8")
    _conclude(settings, report)


if __name__ == "__main__":
    try:
        _run(options.parse())
    except (BenchmarkError, psycopg.Error, subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"run: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
