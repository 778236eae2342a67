"""Loading what the queries need and the cluster does not yet hold."""

import os
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from . import BenchmarkError, duck, events, families, progress, ssb, tpch
from .postgres import Session
from .processes import CORES, Job, run_all
from .queries import Query
from .tables import LOADERS, Table, draw

_DATASETS: dict[str, Callable[[float], list[Table]]] = {
    "tpch": tpch.tables,
    "ssb": ssb.tables,
    "families": families.tables,
    "events": events.tables,
}


@cache
def _dataset(name: str, scale: float) -> list[Table]:
    return _DATASETS[name](scale)


def tables_of(queries: list[Query], scale: float) -> list[Table]:
    return [
        table
        for name in _DATASETS
        for table in _dataset(name, scale)
        if any(query.dataset == name and query.mentions(table.name) for query in queries)
    ]


def _loaded_tables(session: Session, scale: float) -> set[object]:
    """A table's comment is its scale, and is written last."""
    rows = session.run(
        "SELECT relnamespace::regnamespace || '.' || relname, description"
        " FROM pg_class JOIN pg_description ON objoid = oid AND classoid = 'pg_class'::regclass"
        f" WHERE relnamespace::regnamespace::text IN ({', '.join(map(repr, _DATASETS))})"
    )
    for _, loaded in rows:
        if loaded != str(scale):
            raise BenchmarkError(
                f"--data holds scale {loaded}; pass that --scale, or another --data"
            )
    return {name for name, _ in rows}


def _create(session: Session, table: Table) -> None:
    session.run(f"CREATE SCHEMA IF NOT EXISTS {table.schema}; DROP TABLE IF EXISTS {table}")
    if table.prelude:
        session.run(table.prelude)
    partitioning = f"PARTITION BY RANGE ({table.partition_key})" if table.partitions else ""
    session.run(f"CREATE TABLE {table} ({table.columns}) {partitioning}")
    for number, bounds in enumerate(table.partitions):
        session.run(f"CREATE TABLE {table}_{number} PARTITION OF {table} FOR VALUES {bounds}")


def _copy_part(table: Table, scale: float, part: int) -> None:
    """Computed rows also go through COPY, which logs a page at a time where INSERT logs a row."""
    psql = ["psql", "-X", "-q", "-v", "ON_ERROR_STOP=1"]
    if table.selects:
        form = "(FORMAT binary)"
        generate = psql
        script = f"SET penstock.mode = off; COPY ({table.selects[part]}) TO STDOUT {form}"
    else:
        form, script = "(FORMAT csv, HEADER)", ""
        generate = tpch.generator("csv", scale, table.name)
        generate += [f"--parts={table.parts}", f"--part={part + 1}", "--stdout", "-n1"]
    copy = [*psql, "-c", f"COPY {table} FROM STDIN {form}"]
    with subprocess.Popen(copy, stdin=subprocess.PIPE) as sink:
        subprocess.run(generate, input=script.encode(), stdout=sink.stdin, check=True)
    if sink.returncode != 0:
        raise subprocess.CalledProcessError(sink.returncode, copy)


def _copy(tables: list[Table], scale: float) -> None:
    jobs = [partial(_copy_part, t, scale, part) for t in tables for part in range(t.parts)]
    # The tables that are not shared out go first, or they would finish alone.
    run_all(sorted(jobs, key=lambda job: job.args[0].parts), 2 * LOADERS)


def _vacuum(table: Table, scale: float) -> None:
    with Session() as session:
        if table.visible_share > 0:
            session.run(f"VACUUM {table}")
        if 0 < table.visible_share < 1:
            block, item = "(ctid::text::point)[0]::bigint", "(ctid::text::point)[1]"
            chosen = f"{draw('changed', 0, 99, block)} >= {100 * table.visible_share}"
            session.run(f"DELETE FROM {table} WHERE {item} = 1 AND {chosen}")
        session.run(f"ANALYZE {table}")
        session.run(f"COMMENT ON TABLE {table} IS '{scale}'")


def _index(table: Table, name: str) -> None:
    """A unique index stands for a primary key, since adding one would lock the other builds out."""
    workers = str(CORES // 2)
    settings = {"maintenance_work_mem": "2GB", "max_parallel_maintenance_workers": workers}
    kind = "UNIQUE INDEX" if name == "pkey" else "INDEX"
    with Session(settings) as session:
        session.run(f"CREATE {kind} {table.name}_{name} ON {table} ({table.indexes[name]})")


def _missing_indexes(session: Session, tables: list[Table]) -> list[Job]:
    return [
        partial(_index, table, name)
        for table in tables
        for name in table.indexes
        if session.value(f"SELECT to_regclass('{table}_{name}')") is None
    ]


def _fill(session: Session, tables: list[Table], scale: float) -> list[Job]:
    """Vacuums each data set while the next is copied, and returns the vacuums of the last.

    A vacuum must not overlap a transaction as old as its table's rows, or they are not all-visible.
    """
    vacuums: list[Job] = []
    for schema in _DATASETS:
        batch = [table for table in tables if table.schema == schema]
        if not batch:
            continue
        progress(f"Loading {schema} at scale {scale:g}: {', '.join(t.name for t in batch)}")
        for table in batch:
            _create(session, table)
        run_all([partial(_copy, batch, scale), *vacuums])
        vacuums = [partial(_vacuum, table, scale) for table in batch]
    return vacuums


def load(session: Session, queries: list[Query], scale: float, duckdb_file: Path | None) -> None:
    """Leaves the tables all-visible and clean in every cache."""
    tables = tables_of(queries, scale)
    loaded = _loaded_tables(session, scale)
    jobs = _fill(session, [table for table in tables if str(table) not in loaded], scale)
    jobs += _missing_indexes(session, tables_of([q for q in queries if q.sees_indexes], scale))
    if duckdb_file:
        shared = [table for table in tables if table.schema in duck.DATASETS]
        jobs.append(partial(duck.load, duckdb_file, shared, scale))
    progress("Vacuuming, indexing and loading DuckDB, as needed")
    run_all(jobs)
    for table in tables:
        # By itself the planner adds one worker each time the table triples.
        if table.large:
            session.run(f"ALTER TABLE {table} SET (parallel_workers = {CORES - 1})")
    progress("Writing everything to disk")
    session.run("CHECKPOINT")
    # The server runs without fsync, and writing back during a measurement would disturb it.
    os.sync()


def show_indexes(session: Session, visible: bool) -> None:
    """The planner ignores an invalid index altogether, where enable_indexscan only deters it."""
    session.run(
        f"UPDATE pg_index SET indisvalid = {visible} FROM pg_class"
        f" WHERE oid = indexrelid AND relnamespace = to_regnamespace('tpch')"
        f" AND indisvalid <> {visible}"
    )
