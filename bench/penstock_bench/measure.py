"""Timing one query on each path, and checking every run."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import psycopg

from . import BenchmarkError, answers, ceilings, duck, paths, plans, postgres
from .options import Options
from .processes import family_cpu_seconds
from .queries import QUERIES, is_ordered


@dataclass
class Result:
    query: str
    path: str
    warm_up_runs: int
    ceiling: str | None = None
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    plan: plans.Plan | None = None
    error: str | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds[self.warm_up_runs :])

    @property
    def mean_cpu(self) -> float | None:
        """A mean, because the kernel reports CPU time in steps of 10 ms."""
        return statistics.mean(self.cpu_seconds[self.warm_up_runs :]) if self.cpu_seconds else None


@dataclass(frozen=True)
class Bench:
    options: Options
    paths: list[str]
    has_gpu: bool
    server: postgres.Server
    heap: postgres.Heap
    duckdb: duck.Database | None


@contextmanager
def _recording_failure(result: Result) -> Iterator[None]:
    """One failed path should not waste the load that the others are waiting to use."""
    try:
        yield
    except (BenchmarkError, psycopg.Error) as error:
        result.error = str(error)


class QueryRunner:
    def __init__(self, bench: Bench, query: str) -> None:
        self._bench = bench
        self._query = query
        self._expected: answers.Rows | None = None

    def results(self) -> Iterator[Result]:
        """Measures each ceiling just before the first path that is compared with it."""
        bench = self._bench
        # This also brings back whatever has left the page cache.
        ceilings.time_transport(paths.PREAD, 1, bench.heap.files)
        if paths.STOCK in bench.paths:
            yield self._stock()
        if self._expected is None:
            with self._session(postgres.STOCK_SETTINGS) as session:
                self._expected = session.run(QUERIES[self._query])
        if bench.duckdb:
            yield self._duckdb(bench.duckdb)

        measured = set()
        for name, path in paths.PENSTOCK_PATHS.items():
            if name not in bench.paths:
                continue
            ceiling = path.ceiling(bench.has_gpu)
            if ceiling not in measured:
                measured.add(ceiling)
                yield self._ceiling(ceiling, path.from_disk)
            yield self._penstock(name, path)

    def _new_result(self, path: str, from_disk: bool = False) -> tuple[Result, int]:
        """Returns it with the number of runs to make. A direct read has no cache to warm."""
        options = self._bench.options
        if from_disk:
            return Result(self._query, path, warm_up_runs=0), options.disk_repeats
        return Result(self._query, path, warm_up_runs=1), 1 + options.repeats

    def _session(self, settings: dict[str, str]) -> postgres.Session:
        hung_after = 60 + int(20 * self._bench.options.scale)
        return postgres.Session({**settings, "statement_timeout": f"{hung_after}s"})

    def _time(
        self, result: Result, run: Callable[[str], answers.Rows], same: answers.Equality
    ) -> None:
        start = time.perf_counter()
        rows = run(QUERIES[self._query])
        result.seconds.append(time.perf_counter() - start)
        if self._expected is None:
            self._expected = rows
        answers.check(self._expected, rows, ordered=is_ordered(self._query), same=same)

    def _time_in_server(self, result: Result, session: postgres.Session) -> None:
        postmaster = self._bench.server.postmaster_pid
        before = family_cpu_seconds(postmaster)
        self._time(result, session.run, answers.identical)
        result.cpu_seconds.append(family_cpu_seconds(postmaster) - before)

    def _stock(self) -> Result:
        result, runs = self._new_result(paths.STOCK)
        with _recording_failure(result), self._session(postgres.STOCK_SETTINGS) as session:
            for _ in range(runs):
                self._time_in_server(result, session)
        return result

    def _duckdb(self, database: duck.Database) -> Result:
        result, runs = self._new_result(paths.DUCKDB)
        with _recording_failure(result):
            for _ in range(runs):
                self._time(result, database.run, answers.equivalent)
        return result

    def _ceiling(self, transport: str, from_disk: bool) -> Result:
        result, runs = self._new_result(transport, from_disk)
        with _recording_failure(result):
            result.seconds = ceilings.time_transport(transport, runs, self._bench.heap.files)
        return result

    def _penstock(self, name: str, path: paths.PenstockPath) -> Result:
        result, runs = self._new_result(name, path.from_disk)
        result.ceiling = path.ceiling(self._bench.has_gpu)
        with _recording_failure(result), self._session(postgres.penstock_settings(path)) as session:
            for _ in range(runs):
                self._time_in_server(result, session)
                result.plan = session.last_plan()
                plans.check(result.plan, path, self._bench.heap.all_visible_blocks)
        return result
