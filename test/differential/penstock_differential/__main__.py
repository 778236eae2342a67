"""Runs the rounds against the server that libpq's environment names, and prints TAP."""

import argparse
import multiprocessing
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from . import coverage, options
from .rounds import QUERIES_PER_ROUND, Outcome, Round, play
from .session import Server, Session

MOST_REPORTS = 3
PROGRESS_SECONDS = 30


def plan_rounds(server: Server, arguments: argparse.Namespace) -> list[Round]:
    each = -(-arguments.queries // len(arguments.families))
    sizes = {
        number: min(QUERIES_PER_ROUND, each - done)
        for number, done in enumerate(range(0, each, QUERIES_PER_ROUND))
    }
    if arguments.round is not None:
        sizes = {arguments.round: QUERIES_PER_ROUND}
    return [
        Round(server, arguments.seed, family, number, size)
        for number, size in sizes.items()
        for family in arguments.families
    ]


def play_all(rounds: list[Round], jobs: int) -> list[Outcome]:
    outcomes: list[Outcome] = []
    shown = time.monotonic()
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        try:
            for outcome in pool.map(play, rounds):
                outcomes.append(outcome)
                if outcome.report:
                    print(outcome.report)
                    if sum(bool(outcome.report) for outcome in outcomes) == MOST_REPORTS:
                        break
                if time.monotonic() > shown + PROGRESS_SECONDS:
                    shown = time.monotonic()
                    print(f"# {len(outcomes)} of {len(rounds)} rounds")
        finally:
            pool.shutdown(cancel_futures=True)
    return outcomes


def engine_problems(device: str) -> list[str]:
    """A plan looks the same when the engine is down and PostgreSQL does its work."""
    session = Session("postgres")
    [(restarts, chunks, all_chunks, from_files)] = session.execute(
        f"SELECT restarts, chunks_{device}, chunks_cpu + chunks_gpu,"
        " blocks_direct + blocks_page_cache"
        " FROM penstock.engine, penstock.stats"
    )
    print(
        f"# the {device} ran {chunks} of {all_chunks} chunks; {from_files} blocks were from files"
    )
    problems = [f"the engine restarted {restarts} times"] if restarts != "0" else []
    return problems + ([f"the {device} did no work"] if chunks == "0" else [])


def main() -> int:
    arguments = options.parse()
    session = Session("postgres")
    session.execute("CREATE EXTENSION IF NOT EXISTS pg_penstock")
    [device] = session.column("SHOW penstock.device")
    server = Server.inspect(session, device)
    started = time.monotonic()
    outcomes = play_all(plan_rounds(server, arguments), arguments.jobs)

    results = {}
    for family in arguments.families:
        own = [outcome for outcome in outcomes if outcome.family == family]
        counts = sum((outcome.counts for outcome in own), Counter[str]())
        problems = ["differs from stock"] if any(outcome.report for outcome in own) else []
        results[f"{family}: {coverage.summary(counts)}"] = problems + coverage.shortfalls(
            family, counts
        )
    results["the engine did the work"] = engine_problems(device)
    for number, (title, problems) in enumerate(results.items(), start=1):
        print("not ok" if problems else "ok", number, "-", "\n#   ".join([title, *problems]))
    total = sum(outcome.counts["queries"] for outcome in outcomes)
    print(f"# seed {arguments.seed}: {total} queries in {time.monotonic() - started:.0f} s")
    return int(any(results.values()))


if __name__ == "__main__":
    sys.exit(main())
