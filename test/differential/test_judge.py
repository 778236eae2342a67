"""The judge's allowances, tried on forged answers. It needs a server for its own questions."""

import dataclasses
import unittest

from penstock_differential.judge import Judge
from penstock_differential.queries import Hazard, Output, Query
from penstock_differential.schema import Table
from penstock_differential.session import Answer, Case, Session

TABLE = Table("t", (), 0, "plain", "", 100, False, "clean")
ROWS, DIVISION, OVERFLOW = Answer([]), Answer([], "22012"), Answer([], "22003")


class Allowances(unittest.TestCase):
    def setUp(self):
        self.session = Session("postgres")
        self.addCleanup(self.session.connection.close)
        self.session.execute(
            "CREATE TEMPORARY TABLE t (id, n) AS VALUES (0, 1.0), (1, 1.00), (2, 2), (3, NULL)"
        )

    def judge(self, aliases="a", **fields):
        query = Query(dict.fromkeys(aliases, TABLE), "t a", **fields)
        case = Case(query, {"max_parallel_workers_per_gather": "0"}, prepared=False)
        return Judge(self.session, case)

    def agree(self, output, ours, stock, order="none"):
        judge = self.judge(outputs=[output], order=order)
        return not judge.row_difference([(v,) for v in ours], [(v,) for v in stock])

    def excused(self, aliases, place, sql, ours, stock, plan=""):
        hazard = Hazard(sql, place, tuple(aliases), ", ".join(f"t {a}" for a in aliases))
        return self.judge(aliases, order="physical").errors_may_differ(hazard, ours, stock, plan)

    def test_a_representative_must_be_equal_and_must_occur(self):
        least = Output("min(a.n)", stands_for="a.n")
        self.assertTrue(self.agree(least, ["1.00"], ["1.0"]))
        for wrong in ("1.000", "2", None):
            self.assertFalse(self.agree(least, [wrong], ["1.0"]))
        self.assertFalse(self.agree(Output("sum(a.n)"), ["1.00"], ["1.0"]))

    def test_order_and_duplicates(self):
        self.assertTrue(self.agree(Output("a.id"), "12", "21"))
        self.assertFalse(self.agree(Output("a.id"), "12", "21", order="physical"))
        self.assertFalse(self.agree(Output("a.id"), "112", "122"))

    def test_floats_may_differ_only_in_their_last_digits(self):
        total = Output("sum(a.f)", rounded=True)
        self.assertTrue(self.agree(total, ["0.30000000000000004"], ["0.3"]))
        for wrong in ("0.30001", "NaN", None):
            self.assertFalse(self.agree(total, [wrong], ["0.3"]))

    def test_a_scan_loses_an_error_only_if_its_filter_is_split(self):
        clause, split = "1 / (a.id) > 0", '"Device Filter" "Filter"'
        self.assertFalse(self.excused("a", "filter", clause, ROWS, DIVISION, '"Device Filter"'))
        self.assertTrue(self.excused("a", "filter", clause, ROWS, DIVISION, split))
        self.assertFalse(self.excused("a", "filter", clause, DIVISION, ROWS, split))
        self.assertFalse(self.excused("ab", "output", clause, ROWS, DIVISION, split))

    def test_a_join_raises_only_errors_that_some_row_can(self):
        clause = "(b.id) / (a.id) > 0"
        self.assertTrue(self.excused("ab", "plan", clause, DIVISION, ROWS))
        self.assertFalse(self.excused("ab", "plan", clause, OVERFLOW, ROWS))
        self.assertFalse(self.excused("ab", "plan", "1 / ((a.id) + 1) > 0", DIVISION, ROWS))

    def test_a_join_key_can_fail_though_the_other_table_is_empty(self):
        self.session.execute("CREATE TEMPORARY TABLE vacant (LIKE t)")
        judge = self.judge("ab")
        judge.query.tables["b"] = dataclasses.replace(TABLE, name="vacant")
        for key, excused in (("1 / (a.id)", True), ("1 / ((a.id) + 1)", False)):
            hazard = Hazard(f"{key} = (b.id)", "plan", ("a", "b"), "t a, vacant b")
            self.assertEqual(judge.errors_may_differ(hazard, DIVISION, ROWS, ""), excused)
