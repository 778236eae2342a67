"""The order of a run: choose the paths, load the data, measure, report."""

import platform
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from . import BenchmarkError, ceilings, duck, options, paths, postgres, tpch
from .measure import Bench, QueryRunner
from .processes import CORES
from .report import Report

_STARTED = time.monotonic()


def _progress(message: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {message}")


def _find_gpu(requested_paths: list[str]) -> str | None:
    try:
        return ceilings.gpu_name()
    except BenchmarkError as error:
        for name, path in paths.PENSTOCK_PATHS.items():
            if name in requested_paths and path.device == "gpu":
                raise BenchmarkError(f"the path {name} needs a GPU: {error}") from error
        return None


def _choose_paths(requested: list[str] | None, has_gpu: bool) -> list[str]:
    chosen = requested or paths.default_paths(has_gpu)
    if paths.DUCKDB in chosen and not duck.is_installed():
        if requested:
            raise BenchmarkError("the path duckdb needs DuckDB, which this bundle leaves out")
        _progress("Skipping DuckDB, which this bundle leaves out")
        chosen.remove(paths.DUCKDB)
    return chosen


def _load(session: postgres.Session, scale: float, duckdb_file: Path | None) -> None:
    fresh = not tpch.is_loaded(session, scale)
    if fresh:
        _progress(f"Loading TPC-H scale {scale:g}")
        tpch.copy_tables(session, scale)
    # Vacuum keeps one core busy, and DuckDB's load can have the rest.
    with ThreadPoolExecutor(1) as pool:
        duckdb_load = None
        if duckdb_file and not duckdb_file.exists():
            _progress("Loading DuckDB")
            duckdb_load = pool.submit(duck.load, duckdb_file, scale)
        if fresh:
            _progress("Vacuuming and checkpointing")
            tpch.settle(session, scale)
        if duckdb_load:
            duckdb_load.result()
    tpch.allow_every_core(session)


def _prepare(settings: options.Options, has_gpu: bool) -> Bench:
    chosen = _choose_paths(settings.paths, has_gpu)
    with postgres.Session() as session:
        server = postgres.describe_server(session)
        duckdb_file = None
        if paths.DUCKDB in chosen:
            duckdb_file = server.data_directory.with_name(f"scale-{settings.scale:g}.duckdb")
        _load(session, settings.scale, duckdb_file)
        heap = postgres.describe_lineitem(session, server)
    database = duck.Database(duckdb_file) if duckdb_file else None
    return Bench(settings, chosen, has_gpu, server, heap, database)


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
        "heap_bytes": bench.heap.size,
    }
    _progress(", ".join(f"{name} {value or 'none'}" for name, value in context.items()))

    report = Report({**context, "settings": bench.server.settings}, bench.heap.size, settings.json)
    print()
    report.print_header()
    for query in settings.queries:
        for result in QueryRunner(bench, query).results():
            report.add(result)
        print()
    report.print_summary()
    if report.failures:
        raise BenchmarkError(f"{report.failures} of the measurements failed")
    _progress("Every answer matched penstock.mode = off")


if __name__ == "__main__":
    try:
        _run(options.parse())
    except (BenchmarkError, psycopg.Error, subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"run: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
