"""DuckDB on its own file format. The library is imported late, because a bundle may lack it."""

import importlib.util
import subprocess
import tempfile
from pathlib import Path

from . import tpch
from .answers import Rows
from .processes import CORES


def is_installed() -> bool:
    return importlib.util.find_spec("duckdb") is not None


def load(database: Path, scale: float) -> None:
    import duckdb

    with tempfile.TemporaryDirectory(dir=database.parent) as scratch:
        generate = tpch.generator("parquet", scale, ",".join(tpch.TABLES))
        subprocess.run([*generate, f"--output-dir={scratch}"], check=True)
        # The file gets its name last, so that an interrupted load is never reused.
        unfinished = Path(scratch, database.name)
        with duckdb.connect(unfinished) as connection:
            connection.execute("SET enable_progress_bar = false")
            for table, columns in tpch.TABLES.items():
                connection.execute(f"CREATE TABLE {table} ({columns})")
                connection.execute(
                    f"INSERT INTO {table} FROM read_parquet(?)", [f"{scratch}/{table}.parquet"]
                )
        unfinished.rename(database)


class Database:
    def __init__(self, database: Path) -> None:
        import duckdb

        self.version: str = duckdb.__version__
        self._connection = duckdb.connect(database, read_only=True, config={"threads": CORES})
        self._connection.execute("SET enable_progress_bar = false")

    def run(self, statement: str) -> Rows:
        return self._connection.execute(statement).fetchall()
