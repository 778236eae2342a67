"""DuckDB on its own file format. The library is imported late, because a bundle may lack it."""

import importlib.util
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from . import BenchmarkError, tpch
from .answers import Rows
from .processes import CORES, run_all
from .tables import Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DATASETS = ["tpch", "ssb"]

_QUIET = "SET enable_progress_bar = false"


def is_installed() -> bool:
    return importlib.util.find_spec("duckdb") is not None


def _insert(cursor: "DuckDBPyConnection", target: str, select: str) -> None:
    with cursor:
        cursor.execute(f"{_QUIET}; SET integer_division = true; INSERT INTO {target} {select}")


def _load_table(connection: "DuckDBPyConnection", table: Table, scale: float, folder: Path) -> None:
    # The table gets its name last, so that an interrupted load is never reused.
    unfinished = f"{table.schema}.unfinished"
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {table.schema}")
    connection.execute(f"CREATE OR REPLACE TABLE {unfinished} ({table.columns})")
    if table.selects:
        run_all([partial(_insert, connection.cursor(), unfinished, s) for s in table.selects])
    else:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            generate = tpch.generator("parquet", scale, table.name)
            subprocess.run([*generate, f"--output-dir={scratch}"], check=True)
            file = f"{scratch}/{table.name}.parquet"
            connection.execute(f"INSERT INTO {unfinished} FROM read_parquet(?)", [file])
    connection.execute(f"ALTER TABLE {unfinished} RENAME TO {table.name}")


def load(database: Path, tables: list[Table], scale: float) -> None:
    import duckdb

    with duckdb.connect(database) as connection:
        connection.execute(_QUIET)
        listing = connection.execute("SELECT schema_name || '.' || table_name FROM duckdb_tables()")
        loaded = {name for (name,) in listing.fetchall()}
        for table in tables:
            if str(table) not in loaded:
                _load_table(connection, table, scale, database.parent)


class Database:
    def __init__(self, database: Path) -> None:
        import duckdb

        self.version: str = duckdb.__version__
        self._connection = duckdb.connect(database, read_only=True, config={"threads": CORES})
        self._connection.execute(_QUIET)

    @contextmanager
    def one_run(self, schema: str, timeout: float) -> Iterator[None]:
        """Holds what a run needs and should not be timed for."""
        import duckdb

        self._connection.execute(f"USE {schema}")
        timer = threading.Timer(timeout, self._connection.interrupt)
        timer.start()
        try:
            yield
        except duckdb.InterruptException as error:
            raise BenchmarkError(f"timed out after {timeout:g} s") from error
        except duckdb.Error as error:
            raise BenchmarkError(str(error)) from error
        finally:
            timer.cancel()

    def run(self, statement: str) -> Rows:
        return self._connection.execute(statement).fetchall()
