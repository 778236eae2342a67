"""A round is one schema and its queries. It depends only on its seed, family and number."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random

import psycopg

from .coverage import features_of
from .judge import SAME_ROWS, Judge
from .queries import draw_query
from .reproduction import Reproduction
from .schema import Table, draw_change, draw_tables, draw_upkeep
from .session import Case, Server, Session, set_all

QUERIES_PER_ROUND = 100
LARGEST_TABLE = {"budgets": 4000}


@dataclass(frozen=True)
class Round:
    server: Server
    seed: int
    family: str
    number: int
    queries: int


@dataclass
class Outcome:
    family: str
    counts: Counter[str] = field(default_factory=Counter)
    report: str = ""


def fresh_queries(random: Random, round_: Round, tables: list[Table]) -> Iterator[Case | str]:
    while True:
        query = draw_query(random, tables, round_.family)
        yield round_.server.draw_case(random, query, round_.family)


def repeats_and_changes(random: Random, round_: Round, tables: list[Table]) -> Iterator[Case | str]:
    """A few queries over and over, between changes to their tables and within them."""
    queries = [draw_query(random, tables, "cache") for _ in range(8)]
    while True:
        query = random.choice(queries)
        cases = [round_.server.draw_case(random, query, "cache") for _ in range(6)]
        table = random.choice(list(query.tables.values()))
        yield from cases[:3]
        yield "BEGIN"
        yield from draw_change(random, table)
        yield cases[3]
        yield random.choice(("COMMIT", "COMMIT", "ROLLBACK"))
        if random.random() < 0.5:
            yield cases[4]
        yield from draw_upkeep(random, table)
        yield cases[5]


def report(round_: Round, text: str, reproduction: Reproduction) -> str:
    options = f"--seed {round_.seed} --families {round_.family} --round {round_.number}"
    return f"-- DIFFERENCE: {text[:1500]}\n-- To repeat: {options}\n{reproduction.script()}"


def play_in(session: Session, round_: Round) -> Outcome:
    random = Random(f"{round_.seed} {round_.family} {round_.number}")
    tables = draw_tables(random, round_.server.collations, LARGEST_TABLE.get(round_.family, 1600))
    for sql in round_.server.support_objects().values():
        session.execute(sql)
    for table in tables:
        for sql in table.script():
            session.execute(sql)

    repeating = round_.family == "cache"
    steps = (repeats_and_changes if repeating else fresh_queries)(random, round_, tables)
    outcome = Outcome(round_.family)
    history: list[str] = []
    while outcome.counts["queries"] < round_.queries:
        step = next(steps)
        if isinstance(step, str):
            session.execute(step)
            history.append(step)
            continue
        reproduction = Reproduction(round_.server, tables, history, step)
        try:
            verdict = Judge(session, step).verdict(analyze=repeating)
        except psycopg.OperationalError as error:
            return replace(
                outcome, report=report(round_, f"lost the server: {error!r}", reproduction)
            )
        if not verdict.agreed:
            reproduction, verdict = reproduction.shrink(session, verdict)
            return replace(outcome, report=report(round_, verdict.text, reproduction))
        outcome.counts.update(["queries", verdict.text, *features_of(verdict.plan)])
        if repeating and verdict.text == SAME_ROWS:
            # What earlier queries left in the cache may be part of a later difference.
            history.append(f"{set_all(step.settings)}\n{step.statement()}")
    return outcome


@cache
def own_database() -> str:
    """Snapshots in a shared database would keep VACUUM from marking pages all-visible."""
    name = f"differential_{os.getpid()}"
    session = Session("postgres")
    with closing(session.connection):
        session.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    return name


def play(round_: Round) -> Outcome:
    session = Session(own_database())
    with closing(session.connection):
        session.start_afresh()
        return play_in(session, round_)
