"""The cluster under test, reached through libpq's environment variables."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from . import BenchmarkError
from .answers import Rows
from .paths import PenstockPath
from .plans import Plan
from .processes import CORES
from .tables import Table

_LONGEST_RECOVERY = 120  # seconds

_FETCH_ROWS = 1000

# One COPY extends a table by up to this many blocks at a time, and may leave them empty.
_MOST_EMPTY_BLOCKS = 64

STOCK_SETTINGS = {
    "penstock.mode": "off",
    # Whatever --set does to our paths, stock keeps every core: the leader and these.
    "max_parallel_workers_per_gather": str(CORES - 1),
}


def penstock_settings(path: PenstockPath, server: "Server") -> dict[str, str]:
    chosen = {"penstock.device": path.device, "penstock.read_path": path.read_path}
    if server.has_cache:
        chosen["penstock.cache"] = "on" if path.cached else "off"
    return {
        **({} if path.is_auto else chosen),
        # auto_explain sends the plan of the very run that was timed, and saves a second pass.
        "session_preload_libraries": "auto_explain",
        "auto_explain.log_min_duration": "0",
        "auto_explain.log_analyze": "on",
        "auto_explain.log_timing": "off",
        "auto_explain.log_format": "json",
        "auto_explain.log_level": "notice",
    }


def _wait_for_recovery() -> None:
    """A query that crashes the server should not fail the ones after it."""
    deadline = time.monotonic() + _LONGEST_RECOVERY
    while psycopg.pq.PGconn.ping(b"") == psycopg.pq.Ping.REJECT and time.monotonic() < deadline:
        time.sleep(0.2)


class Session:
    def __init__(self, settings: dict[str, str] | None = None) -> None:
        _wait_for_recovery()
        options = " ".join(f"-c {name}={value}" for name, value in (settings or {}).items())
        self._connection = psycopg.connect(options=options, autocommit=True)
        self._connection.add_notice_handler(self._on_notice)
        self._plan_text: str | None = None

    def _on_notice(self, notice: psycopg.errors.Diagnostic) -> None:
        _, is_plan, text = (notice.message_primary or "").partition("plan:\n")
        if is_plan:
            self._plan_text = text

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def run(self, statement: str, via: str = "") -> Rows:
        self._plan_text = None
        if via == "cursor":
            with self._connection.transaction(), self._connection.cursor("rows") as portal:
                portal.itersize = _FETCH_ROWS
                return list(portal.execute(statement))
        if via == "copy":
            with self._connection.cursor().copy(f"COPY ({statement}) TO STDOUT") as lines:
                return [[bytes(line)] for line in lines]
        cursor = self._connection.execute(statement, prepare=via == "prepare")
        return cursor.fetchall() if cursor.description else []

    def value(self, statement: str) -> Any:  # noqa: ANN401 - the statement decides the type
        return self.run(statement)[0][0]

    def last_plan(self) -> Plan:
        if self._plan_text is None:
            raise BenchmarkError("auto_explain sent no plan")
        plan: Plan = json.loads(self._plan_text)["Plan"]
        return plan


@dataclass(frozen=True)
class Server:
    version: str
    data_directory: Path
    postmaster_pid: int
    settings: dict[str, str]

    @property
    def has_cache(self) -> bool:
        return "penstock.cache" in self.settings


def describe_server(session: Session) -> Server:
    data_directory = Path(session.value("SHOW data_directory"))
    settings = session.run(
        "SELECT name, current_setting(name) FROM pg_settings"
        " WHERE sourcefile LIKE '%.auto.conf' OR name LIKE 'penstock.%'"
    )
    return Server(
        version=session.value("SHOW server_version"),
        data_directory=data_directory,
        postmaster_pid=int((data_directory / "postmaster.pid").read_text().split()[0]),
        settings={str(name): str(value) for name, value in settings},
    )


@dataclass(frozen=True)
class Heap:
    table: str
    files: list[Path]
    size: int
    all_visible_blocks: int
    other_blocks: int


def _segments(first: Path) -> list[Path]:
    files = [first]
    while (segment := first.with_suffix(f".{len(files)}")).exists():
        files.append(segment)
    return files


def describe_heap(session: Session, server: Server, table: Table) -> Heap:
    leaves = session.run(
        "SELECT pg_relation_filepath(oid), relallvisible FROM pg_class WHERE relkind = 'r' AND"
        f" (oid = '{table}'::regclass OR oid IN (SELECT relid FROM pg_partition_tree('{table}')))"
    )
    files = [file for path, _ in leaves for file in _segments(server.data_directory / str(path))]
    visible = sum(int(str(blocks)) for _, blocks in leaves)
    size = sum(file.stat().st_size for file in files)
    blocks = size // int(session.value("SHOW block_size"))
    excused = _MOST_EMPTY_BLOCKS * table.parts * len(leaves) + blocks // 100
    if table.visible_share * blocks - visible > excused:
        raise BenchmarkError(f"vacuum marked {visible} of {blocks} blocks of {table} all-visible")
    return Heap(table.name, files, size, visible, blocks - visible)
