"""Loading the TPC-H tables that the queries read into PostgreSQL."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from . import BenchmarkError
from .postgres import Session
from .processes import CORES

# Each generator builds its own pool of comment text, of 300 MB.
MAX_LOADERS = 16

TABLES = {
    "lineitem": """
        l_orderkey bigint NOT NULL,
        l_partkey integer NOT NULL,
        l_suppkey integer NOT NULL,
        l_linenumber integer NOT NULL,
        l_quantity numeric(15,2) NOT NULL,
        l_extendedprice numeric(15,2) NOT NULL,
        l_discount numeric(15,2) NOT NULL,
        l_tax numeric(15,2) NOT NULL,
        l_returnflag char(1) NOT NULL,
        l_linestatus char(1) NOT NULL,
        l_shipdate date NOT NULL,
        l_commitdate date NOT NULL,
        l_receiptdate date NOT NULL,
        l_shipinstruct char(25) NOT NULL,
        l_shipmode char(10) NOT NULL,
        l_comment varchar(44) NOT NULL""",
    "part": """
        p_partkey integer NOT NULL,
        p_name varchar(55) NOT NULL,
        p_mfgr char(25) NOT NULL,
        p_brand char(10) NOT NULL,
        p_type varchar(25) NOT NULL,
        p_size integer NOT NULL,
        p_container char(10) NOT NULL,
        p_retailprice numeric(15,2) NOT NULL,
        p_comment varchar(23) NOT NULL""",
}


def generator(file_format: str, scale: float, tables: str) -> list[str]:
    return ["tpchgen-cli", file_format, "--quiet", f"--scale-factor={scale}", f"--tables={tables}"]


def _copy_part(table: str, scale: float, part: int, parts: int) -> None:
    generate = [*generator("csv", scale, table), f"--parts={parts}", f"--part={part}"]
    copy = ["psql", "-X", "-q", "-c", f"COPY {table} FROM STDIN (FORMAT csv, HEADER)"]
    with subprocess.Popen([*generate, "--stdout", "-n1"], stdout=subprocess.PIPE) as source:
        subprocess.run(copy, stdin=source.stdout, check=True)
    if source.returncode != 0:
        raise subprocess.CalledProcessError(source.returncode, generate)


def is_loaded(session: Session, scale: float) -> bool:
    loaded = session.value("SELECT obj_description(to_regclass('lineitem'), 'pg_class')")
    if loaded is not None and float(loaded) != scale:
        raise BenchmarkError(f"--data holds scale {loaded}; pass that --scale, or another --data")
    return loaded is not None


def copy_tables(session: Session, scale: float) -> None:
    for table, columns in TABLES.items():
        session.run(f"DROP TABLE IF EXISTS {table}")
        session.run(f"CREATE TABLE {table} ({columns})")
    loaders = min(CORES, MAX_LOADERS)
    with ThreadPoolExecutor(loaders + 1) as pool:
        jobs = [pool.submit(_copy_part, "lineitem", scale, n + 1, loaders) for n in range(loaders)]
        jobs.append(pool.submit(_copy_part, "part", scale, 1, 1))
    for job in jobs:
        job.result()


def settle(session: Session, scale: float) -> None:
    """Leaves the tables all-visible, clean in every cache, and marked as completely loaded."""
    # Vacuum cannot trust a commit that is not yet in the log, and commits here are asynchronous.
    session.run("SELECT pg_switch_wal()")
    session.run(f"VACUUM (ANALYZE) {', '.join(TABLES)}")
    session.run(f"COMMENT ON TABLE lineitem IS '{scale}'")
    session.run("CHECKPOINT")
    # The server runs without fsync, and writing back during a measurement would disturb it.
    os.sync()


def allow_every_core(session: Session) -> None:
    """By itself the planner adds one worker each time the table triples."""
    session.run(f"ALTER TABLE lineitem SET (parallel_workers = {CORES - 1})")
