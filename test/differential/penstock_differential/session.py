"""A connection that runs a query both ways, and the settings that it is run with."""

from dataclasses import dataclass
from random import Random

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.pq import TransactionStatus
from psycopg.types.string import TextLoader

from .expressions import PARAMETER, without_parameters
from .queries import Query
from .values import SUPPORT_OBJECTS, TIME_ZONES, quote

Row = tuple[str | None, ...]

# The reference is the simplest plan: one process, reading every row in physical order.
STOCK = {"penstock.mode": "off", "max_parallel_workers_per_gather": "0", "enable_bitmapscan": "off"}
FREE_PARALLELISM = ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size")
SESSION = "SET penstock.mode = off; SET jit = off; SET synchronize_seqscans = off"


@dataclass(frozen=True)
class Answer:
    rows: list[Row]
    sqlstate: str | None = None
    message: str = ""


@dataclass(frozen=True)
class Case:
    query: Query
    settings: dict[str, str]
    prepared: bool

    @property
    def parallel(self) -> bool:
        return self.settings["max_parallel_workers_per_gather"] != "0"

    def stock_settings(self) -> dict[str, str]:
        return {**self.settings, "work_mem": "4MB", **STOCK}

    def statement(self, prefix: str = "") -> str:
        if not self.prepared:
            return prefix + without_parameters(self.query.sql)
        values = list(dict.fromkeys(PARAMETER.findall(self.query.sql)))
        body = PARAMETER.sub(lambda match: f"${values.index(match[1]) + 1}", self.query.sql)
        types = [value.rpartition("::")[2] if "::" in value else "int4" for value in values]
        return (
            f"DEALLOCATE ALL;\nPREPARE q{bracket(types)} AS {body};\n"
            f"{prefix}EXECUTE q{bracket(values)}"
        )


def bracket(items: list[str]) -> str:
    return f"({', '.join(items)})" if items else ""


def set_all(settings: dict[str, str], scope: str = "") -> str:
    return " ".join(f"SET {scope}{name} = {quote(value)};" for name, value in settings.items())


class Session:
    """Values come back as the server's own text, so nothing is lost in conversion."""

    def __init__(self, database: str) -> None:
        adapters = AdaptersMap(types=psycopg.adapters.types)
        adapters.register_loader(0, TextLoader)
        self.connection = psycopg.connect(
            dbname=database,
            autocommit=True,
            context=adapters,
            prepare_threshold=None,
            client_encoding="UTF8",
        )
        self.execute(SESSION)

    def execute(self, sql: str) -> list[Row]:
        """Returns the rows of the last statement."""
        cursor = self.connection.execute(sql.encode())
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []

    def column(self, sql: str) -> list[str]:
        return [str(row[0]) for row in self.execute(sql)]

    def attempt(self, sql: str, settings: dict[str, str]) -> Answer:
        nested = self.connection.info.transaction_status != TransactionStatus.IDLE
        try:
            return Answer(
                self.execute("SAVEPOINT s; " * nested + set_all(settings, "LOCAL ") + sql)
            )
        except psycopg.Error as error:
            if self.connection.broken or not error.sqlstate:
                raise
            return Answer([], error.sqlstate, str(error))
        finally:
            if nested and not self.connection.broken:
                self.execute("ROLLBACK TO s")

    def start_afresh(self) -> None:
        if self.connection.info.transaction_status != TransactionStatus.IDLE:
            self.execute("ROLLBACK")
        self.execute("DISCARD TEMP; DROP SCHEMA public CASCADE; CREATE SCHEMA public")


@dataclass(frozen=True)
class Server:
    """What this server offers."""

    device: str
    settings: frozenset[str]
    collations: list[str]

    @staticmethod
    def inspect(session: Session, device: str) -> "Server":
        collations = session.column(
            "SELECT DISTINCT collname FROM pg_collation WHERE collencoding IN (-1, 6)"
            " AND collname IN ('default', 'C', 'C.utf8', 'en_US.utf8', 'pg_c_utf8', 'und-x-icu',"
            " 'tr-x-icu') ORDER BY 1"
        )
        names = session.column("SELECT name FROM pg_settings WHERE name LIKE 'penstock.%'")
        return Server(device, frozenset(names), collations)

    def support_objects(self) -> dict[str, str]:
        has_icu = "und-x-icu" in self.collations
        return {name: sql for name, sql in SUPPORT_OBJECTS.items() if has_icu or name != "caseless"}

    def draw_case(self, random: Random, query: Query, family: str) -> Case:
        # Which rows a parallel plan gives to a bare LIMIT is a matter of chance.
        parallel = random.random() < 0.03 and not (query.limited and query.order == "physical")
        prepared = random.random() < 0.2
        shared_with_cpu = random.random() < 0.25 and self.device == "gpu"
        settings = {
            "penstock.mode": "force",
            "penstock.device": "auto" if shared_with_cpu else self.device,
            "penstock.chunk_size": random.choice(("8kB", "24kB", "128kB", "2MB", "2MB")),
            "penstock.read_path": random.choice(("auto", "auto", "page_cache", "direct")),
            "max_parallel_workers_per_gather": "2" if parallel else "0",
            "TimeZone": random.choice(TIME_ZONES),
        }
        if parallel:
            settings |= dict.fromkeys(FREE_PARALLELISM, "0")
        if prepared:
            settings["plan_cache_mode"] = "force_generic_plan"
        if random.random() < 0.1:
            settings |= {"enable_partitionwise_aggregate": "on", "enable_partitionwise_join": "on"}
        if family == "budgets":
            settings["work_mem"] = random.choice(("64kB", "64kB", "256kB", "4MB"))
        cache_share = 0.9 if family == "cache" else 0.4
        optional = {"penstock.cache": "on" if random.random() < cache_share else "off"}
        if family == "budgets":
            optional["penstock.query_memory"] = random.choice(("64kB", "64kB", "200kB", "1MB"))
        settings |= {name: value for name, value in optional.items() if name in self.settings}
        return Case(query, settings, prepared)
