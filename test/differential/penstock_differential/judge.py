"""Decides whether two answers agree. Every allowance that the tester makes is in this file."""

import math
from collections import Counter
from dataclasses import dataclass

from .expressions import with_opaque_parameters, without_parameters
from .queries import Hazard, Output
from .session import Answer, Case, Row, Session

SAME_ROWS = "same rows"
SAME_ERROR = "same error"
OTHER_ORDER = "error depends on the plan"
# Data exceptions, and operations that a collation or a value does not support.
EXPECTED_ERRORS = ("22", "0A")


@dataclass(frozen=True)
class Verdict:
    agreed: bool
    text: str
    plan: str = ""


def close(ours: str | None, stock: str | None) -> bool:
    if ours == stock or ours is None or stock is None:
        return ours == stock
    return math.isclose(float(ours), float(stock), rel_tol=1e-9, abs_tol=1e-7)


def describe(answer: Answer) -> str:
    if answer.sqlstate:
        return f"error {answer.sqlstate} ({answer.message.splitlines()[0]})"
    return f"{len(answer.rows)} rows"


class Judge:
    def __init__(self, session: Session, case: Case) -> None:
        self.session = session
        self.case = case
        self.query = case.query
        self.ordered = self.query.order == "sorted" or (
            self.query.order == "physical" and not case.parallel
        )

    def ask_stock(self, sql: str) -> Answer:
        return self.session.attempt(sql, self.case.stock_settings())

    def verdict(self, analyze: bool = False) -> Verdict:
        # Ours goes first, because stock would set hint bits and prune the pages.
        ours = self.session.attempt(self.case.statement(), self.case.settings)
        stock = self.ask_stock(self.case.statement())
        explain = f"EXPLAIN (FORMAT JSON, COSTS OFF, ANALYZE {analyze and not ours.sqlstate}) "
        plans = self.session.attempt(self.case.statement(explain), self.case.settings).rows
        plan = str(plans[0][0]) if plans else ""

        if stock.sqlstate and not (self.query.hazard and stock.sqlstate[:2] in EXPECTED_ERRORS):
            return Verdict(False, f"the tester drew a bad query: stock gave {describe(stock)}")
        if ours.sqlstate != stock.sqlstate:
            if self.query.hazard and self.errors_may_differ(self.query.hazard, ours, stock, plan):
                return Verdict(True, OTHER_ORDER, plan)
            return Verdict(False, f"stock gave {describe(stock)}, penstock {describe(ours)}", plan)
        if ours.sqlstate:
            return Verdict(True, SAME_ERROR, plan)
        difference = self.row_difference(ours.rows, stock.rows)
        return Verdict(not difference, difference or SAME_ROWS, plan)

    def errors_may_differ(self, hazard: Hazard, ours: Answer, stock: Answer, plan: str) -> bool:
        query, parallel = self.query, self.case.parallel
        joined = len(query.tables) > 1
        top_n = '"Device Top-N"' in plan
        skips_blocks = query.tables["a"].brin or self.case.settings.get("penstock.cache") == "on"
        any_rows = (
            hazard.place == "plan"
            # A parallel plan can compute a sort key, and sort by it, before it joins.
            or (joined and (hazard.place == "filter" or query.limited or parallel))
            or (parallel and query.limited)
        )
        fewer_rows = hazard.place == "filter" and (
            ('"Device Filter"' in plan and '"Filter"' in plan)
            or (skips_blocks and (len(query.clauses) > 1 or top_n))
        )
        # As with an index, rows that cannot be among the best are never computed in full.
        fewer_rows = fewer_rows or (top_n and hazard.place == "output")
        if not ours.sqlstate:
            return any_rows or fewer_rows
        any_order = parallel or joined or (hazard.place == "output" and query.order != "physical")
        excusable = any_rows or (bool(stock.sqlstate) and (fewer_rows or any_order))
        forms = [without_parameters(hazard.sql)]
        if "PREPARE" in self.case.statement():
            forms.append(with_opaque_parameters(hazard.sql))
        return excusable and any(self.some_row_raises(hazard, f, ours.sqlstate) for f in forms)

    def some_row_raises(self, hazard: Hazard, sql: str, sqlstate: str) -> bool:
        """Has stock evaluate the expression on one row at a time, passing over other errors.

        A plan can apply it to two tables' rows before the rest are joined, and can compute a join
        key for one table's rows though the other has none, so those are tried too.
        """
        aliases = [alias for alias in hazard.aliases if f"({alias}." in sql]
        sources = [without_parameters(hazard.source)]
        if len(self.query.tables) > 1:
            tables = [f"{self.query.tables[alias].name} {alias}" for alias in aliases]
            sources[:0] = [", ".join(tables[:2]), *tables]
        variables = "".join(f"{a} {self.query.tables[a].name}; " for a in hazard.aliases)
        for source in sources:
            present = [alias for alias in aliases if f" {alias}" in source]
            block = f"""DO $$ #variable_conflict use_column
                DECLARE r record; {variables}
                BEGIN FOR r IN SELECT {", ".join([*present, "1"])} {source and "FROM"} {source} LOOP
                    {"".join(f"{alias} := r.{alias}; " for alias in present)}
                    BEGIN PERFORM {sql};
                    EXCEPTION WHEN SQLSTATE '{sqlstate}' THEN RAISE; WHEN OTHERS THEN NULL; END;
                END LOOP; END $$"""
            if sqlstate[:2] in EXPECTED_ERRORS and self.ask_stock(block).sqlstate == sqlstate:
                return True
        return False

    def equality_classes(self, output: Output) -> dict[str | None, str | None]:
        """Maps each value that really occurs to a name that it shares with those equal to it."""
        if not output.stands_for:
            return {}
        values = f"SELECT {output.stands_for} v {self.query.rows} AND {output.only_where} OFFSET 0"
        sql = f"SELECT v, 'class ' || dense_rank() OVER (ORDER BY v) FROM ({values}) s"
        return {row[0]: row[1] for row in self.ask_stock(without_parameters(sql)).rows}

    def row_difference(self, ours: list[Row], stock: list[Row]) -> str | None:
        if ours == stock or (not self.ordered and Counter(ours) == Counter(stock)):
            return None
        if len(ours) != len(stock):
            extra, missing = Counter(ours) - Counter(stock), Counter(stock) - Counter(ours)
            return (
                f"stock gave {len(stock)} rows, penstock {len(ours)}; "
                f"only stock: {list(missing)[:2]}; only penstock: {list(extra)[:2]}"
            )
        outputs = self.query.outputs
        classes = [self.equality_classes(output) for output in outputs]

        def exact_part(row: Row) -> list[str]:
            return [
                repr(names.get(value, value))
                for value, names, output in zip(row, classes, outputs, strict=True)
                if not output.rounded
            ]

        if not self.ordered:
            ours, stock = sorted(ours, key=exact_part), sorted(stock, key=exact_part)
        for our_row, stock_row in zip(ours, stock, strict=True):
            rounded = [(our_row[i], stock_row[i]) for i, o in enumerate(outputs) if o.rounded]
            if exact_part(our_row) != exact_part(stock_row) or not all(close(*p) for p in rounded):
                return f"stock has the row {stock_row} where penstock has {our_row}"
        return None
