"""Timing one query on each path, and checking every run."""

import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial

import psycopg

from . import BenchmarkError, answers, ceilings, duck, load, paths, plans, postgres, published
from .options import Options
from .processes import family_cpu_seconds
from .queries import GROUPS, MUST_FUSE, Query

# How many runs a cached path may take to fill the cache.
_MOST_FILLING_RUNS = 3


@dataclass
class Result:
    query: str
    path: str
    heap_bytes: int  # of the query's largest table
    warm_up_runs: int = 1
    ceiling: str | None = None
    seconds: list[float] = field(default_factory=list)
    mean_cpu: float | None = None  # seconds, of the server's processes in a warm run
    offloaded: str = ""
    plan: plans.Plan | None = None
    error: str | None = None

    @property
    def warm_seconds(self) -> list[float]:
        """Stock has just one run if it is there only for its answer."""
        return self.seconds[self.warm_up_runs :] or self.seconds[-1:]

    @property
    def median(self) -> float:
        return statistics.median(self.warm_seconds)


@dataclass(frozen=True)
class Bench:
    options: Options
    paths: list[str]
    has_gpu: bool
    server: postgres.Server
    heaps: dict[str, postgres.Heap]
    duckdb: duck.Database | None


@contextmanager
def _recording_failure(result: Result) -> Iterator[None]:
    """One failed path should not waste the load that the others are waiting to use."""
    try:
        yield
    except (BenchmarkError, psycopg.Error) as error:
        result.error = " ".join(str(error).split())


class QueryRunner:
    def __init__(self, bench: Bench, query: Query) -> None:
        self._bench = bench
        self._options = bench.options
        self._query = query
        self._statement = query.statement(bench.options.scale)
        self._heaps = [bench.heaps[str(t)] for t in load.tables_of([query], bench.options.scale)]
        self._largest = max(self._heaps, key=lambda heap: heap.size)
        self._not_visible = {heap.table: heap.other_blocks for heap in self._heaps}
        self._expected: answers.Rows | None = None
        self._cpu_before = 0.0

    def results(self) -> Iterator[Result]:
        """Measures each ceiling just before the first path that is compared with it."""
        bench = self._bench
        stock = self._stock()
        if paths.STOCK in bench.paths or stock.error:
            yield stock
        if self._expected is None:
            return
        if bench.duckdb and self._query.dataset in duck.DATASETS:
            yield self._duckdb(bench.duckdb)

        measured = set()
        for name, path in paths.PENSTOCK_PATHS.items():
            if name not in bench.paths:
                continue
            ceiling = path.ceiling(bench.has_gpu) if self._query.name in GROUPS["scans"] else None
            if ceiling and ceiling not in measured:
                measured.add(ceiling)
                yield self._ceiling(ceiling, path.from_disk)
            yield self._penstock(name, path, ceiling)
            if self._options.clients > 1:
                yield self._crowd(name, path)

    def _new_result(self, path: str, from_disk: bool = False) -> tuple[Result, int]:
        """Returns it with the most runs to make. A direct read has no cache to warm."""
        result = Result(self._query.name, path, self._largest.size, 0 if from_disk else 1)
        return result, self._options.disk_repeats if from_disk else 1 + self._options.repeats

    def _wants_another(self, result: Result, runs: int, filling_runs: int = 0) -> bool:
        # The budget spares the first run, lest a cold one be all that a peer is judged by.
        warm = result.seconds[result.warm_up_runs :]
        # Whoever asks for more direct reads knows that they are slow.
        in_budget = result.warm_up_runs == 0 or sum(warm) < self._options.budget
        return len(result.seconds) - filling_runs < runs and in_budget

    def _session(self, settings: dict[str, str]) -> postgres.Session:
        return postgres.Session(
            {
                **settings,
                "search_path": self._query.dataset,
                "statement_timeout": f"{self._options.timeout}s",
                # A zone with daylight saving makes the time zone functions do their real work.
                "timezone": "America/New_York",
            }
        )

    def _time(
        self, result: Result, run: Callable[[str], answers.Rows], same: answers.Equality
    ) -> None:
        start = time.perf_counter()
        rows = run(self._statement)
        result.seconds.append(time.perf_counter() - start)
        self._compare(rows, same)

    def _compare(self, rows: answers.Rows, same: answers.Equality) -> None:
        if self._expected is None:
            self._expected = rows
        answers.check(self._expected, rows, ordered=self._query.is_ordered, same=same)

    def _time_in_server(self, result: Result, session: postgres.Session) -> None:
        """Reading the CPU time takes a pause, so it is not done between warm runs."""
        if len(result.seconds) <= result.warm_up_runs:
            self._cpu_before = family_cpu_seconds(self._bench.server.postmaster_pid)
        self._time(result, partial(session.run, via=self._query.via), answers.identical)

    def _charge_cpu(self, result: Result) -> None:
        spent = family_cpu_seconds(self._bench.server.postmaster_pid) - self._cpu_before
        result.mean_cpu = spent / len(result.warm_seconds)

    def _stock(self) -> Result:
        """Runs once even if it is not to be timed, since it gives the right answer."""
        result, runs = self._new_result(paths.STOCK)
        with _recording_failure(result), self._session(postgres.STOCK_SETTINGS) as session:
            load.show_indexes(session, self._query.sees_indexes)
            # This brings back whatever has left the page cache.
            ceilings.time_transport(paths.PREAD, 1, [f for h in self._heaps for f in h.files])
            while self._wants_another(result, runs if paths.STOCK in self._bench.paths else 1):
                self._time_in_server(result, session)
            self._charge_cpu(result)
            if self._options.answers and self._query.name in GROUPS["tpch"]:
                published.check(self._options.answers, self._query.name, self._expected or [])
        return result

    def _duckdb(self, database: duck.Database) -> Result:
        result, runs = self._new_result(paths.DUCKDB)
        with _recording_failure(result):
            while self._wants_another(result, runs):
                with database.one_run(self._query.dataset, self._options.timeout):
                    self._time(result, database.run, answers.equivalent)
        return result

    def _ceiling(self, transport: str, from_disk: bool) -> Result:
        result, runs = self._new_result(transport, from_disk)
        with _recording_failure(result):
            result.seconds = ceilings.time_transport(transport, runs, self._largest.files)
        return result

    def _check(self, plan: plans.Plan, path: paths.PenstockPath) -> None:
        name, heap = self._query.name, self._largest
        if not path.is_auto:
            plans.check_path(plan, path, self._not_visible)
            if name in self._options.must_offload:
                plans.check_offloaded(plan, heap.table, heap.all_visible_blocks)
        if self._options.require_fused and name in MUST_FUSE:
            plans.check_fused(plan, heap.table)

    def _penstock(self, name: str, path: paths.PenstockPath, ceiling: str | None) -> Result:
        result, runs = self._new_result(name, path.from_disk)
        result.ceiling = ceiling
        settings = postgres.penstock_settings(path, self._bench.server)
        filling_runs = 0
        with _recording_failure(result), self._session(settings) as session:
            while self._wants_another(result, runs, filling_runs):
                self._time_in_server(result, session)
                result.plan = session.last_plan()
                result.offloaded = plans.describe(result.plan)
                may_fill = path.cached and len(result.seconds) == filling_runs + 1
                may_fill = may_fill and filling_runs < _MOST_FILLING_RUNS
                if may_fill and not plans.read_from(result.plan, path.source, self._not_visible):
                    result.warm_up_runs = filling_runs = filling_runs + 1
                else:
                    self._check(result.plan, path)
            self._charge_cpu(result)
        return result

    def _crowd(self, name: str, path: paths.PenstockPath) -> Result:
        """Times a run by every client at once, per client. One client alone is its ceiling."""
        clients = self._options.clients
        result, runs = self._new_result(f"{name}*{clients}")
        result.ceiling = name
        settings = postgres.penstock_settings(path, self._bench.server)
        with _recording_failure(result), ExitStack() as stack:
            sessions = [stack.enter_context(self._session(settings)) for _ in range(clients)]
            pool = stack.enter_context(ThreadPoolExecutor(clients))
            while self._wants_another(result, runs):
                start = time.perf_counter()
                replies = list(
                    pool.map(lambda s: s.run(self._statement, self._query.via), sessions)
                )
                result.seconds.append((time.perf_counter() - start) / clients)
                for session, rows in zip(sessions, replies, strict=True):
                    self._compare(rows, answers.identical)
                    self._check(session.last_plan(), path)
        return result
