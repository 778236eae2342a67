"""Shrinks a difference, and writes it as a script for psql."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import psycopg

from .judge import Judge, Verdict
from .schema import Table
from .session import SESSION, Case, Server, Session, set_all

SHRINKING_SECONDS = 15


@dataclass(frozen=True)
class Reproduction:
    server: Server
    tables: list[Table]
    history: list[str]  # what was run after the tables were made
    case: Case

    def set_up(self) -> list[str]:
        statements = [sql for table in self.tables for sql in table.script()] + self.history
        text = " ".join([*statements, self.case.query.sql])
        support = self.server.support_objects()
        return [
            sql for name, sql in support.items() if re.search(rf"\b{name}\b", text)
        ] + statements

    def script(self) -> str:
        query = self.case.statement()
        steps = [SESSION, *self.set_up()]
        steps += [f"{set_all(self.case.settings)}\n{query}"]
        steps += [f"{set_all(self.case.stock_settings())}\n{query}"]
        return "".join(f"{step};\n" for step in steps)

    def replay(self, session: Session) -> Verdict | None:
        """Returns the difference, if there still is one."""
        session.start_afresh()
        try:
            for sql in self.set_up():
                session.execute(sql)
        except psycopg.Error:
            return None
        verdict = Judge(session, self.case).verdict()
        return None if verdict.agreed else verdict

    def simpler_queries(self) -> Iterator["Reproduction"]:
        query = self.case.query
        for i in range(len(query.clauses)):
            fewer = replace(query, clauses=query.clauses[:i] + query.clauses[i + 1 :])
            yield replace(self, case=replace(self.case, query=fewer))
        # GROUP BY and ORDER BY name outputs by position, and ids must go on breaking ties.
        keys = len(re.findall(r"(?:BY|,) \d", query.tail))
        for i in range(keys, len(query.outputs) if len(query.outputs) > 1 else 0):
            fewer = replace(query, outputs=query.outputs[:i] + query.outputs[i + 1 :])
            yield replace(self, case=replace(self.case, query=fewer))
        if self.case.prepared:
            yield replace(self, case=replace(self.case, prepared=False))

    def simpler_tables(self, table: Table) -> Iterator[Table]:
        text = " ".join([self.case.query.sql, *self.history])
        used = tuple(c for c in table.columns if re.search(rf"\b{c.name}\b", text))
        yield replace(table, columns=used)
        yield replace(table, layout="plain", persistence="", brin=False, fillfactor=100)
        yield replace(table, state="clean")
        yield replace(table, rows=table.rows // 4)
        yield replace(table, rows=table.rows * 2 // 3)

    def simpler(self) -> Iterator["Reproduction"]:
        used = {table.name for table in self.case.query.tables.values()}
        yield replace(self, tables=[table for table in self.tables if table.name in used])
        for length in (len(self.history), len(self.history) // 2, 8, 1):
            for i in range(0, len(self.history), max(length, 1)):
                yield replace(self, history=self.history[:i] + self.history[i + length :])
        yield from self.simpler_queries()
        for table in self.tables:
            for other in self.simpler_tables(table):
                yield replace(self, tables=[other if t is table else t for t in self.tables])

    def shrink(self, session: Session, verdict: Verdict) -> tuple["Reproduction", Verdict]:
        deadline = time.monotonic() + SHRINKING_SECONDS
        best = self
        while True:
            for candidate in best.simpler():
                if time.monotonic() > deadline:
                    return best, verdict
                found = candidate != best and candidate.replay(session)
                if found and found.text.split()[0] == verdict.text.split()[0]:
                    best, verdict = candidate, found
                    break
            else:
                return best, verdict
