"""The classifier must not pass a wrong answer off as a harmless difference."""

import tempfile
import unittest
from pathlib import Path

from listed import LISTED
from outputs import ORDER, OTHER, PLAN, Difference, compare, read_blocks


def table(header, *rows):
    return "\n".join(
        [f" {header} ", "-----", *(f" {row}" for row in rows), f"({len(rows)} rows)\n"]
    )


def kinds(statement, expected, actual):
    with tempfile.TemporaryDirectory() as folder:
        sides = []
        for result in (expected, actual):
            path = Path(folder, "out")
            path.write_text(f"SELECT 1 ORDER BY 1;\n{statement}\n{result}\nDROP TABLE t;\n")
            sides.append(read_blocks(path))
    return [difference.kind for difference in compare(*sides)]


class Classification(unittest.TestCase):
    def test_order_matters_only_under_an_outer_order_by(self):
        rows, swapped = table("a", 1, 2), table("a", 2, 1)
        self.assertEqual(kinds("TABLE t;", rows, rows), [])
        self.assertEqual(kinds("TABLE t;", rows, swapped), [ORDER])
        self.assertEqual(kinds("SELECT rank() OVER (ORDER BY a) FROM t;", rows, swapped), [ORDER])
        self.assertEqual(kinds("SELECT a FROM t\n  order by a;", rows, swapped), [OTHER])

    def test_other_rows_and_errors_are_failures(self):
        for actual in (table("a", 1, 3, 3), table("a", 1, 2, 2), table("a", 1), "ERROR:  no"):
            self.assertEqual(kinds("TABLE t;", table("a", 1, 1, 2), actual), [OTHER])

    def test_a_plan_may_only_become_another_plan(self):
        plan = table("QUERY PLAN", "Seq Scan on t")
        self.assertEqual(kinds("EXPLAIN TABLE t;", plan, table("QUERY PLAN", "Result")), [PLAN])
        self.assertEqual(kinds("EXPLAIN TABLE t;", plan, "ERROR:  no"), [OTHER])

    def test_a_listed_test_is_not_excused_as_a_whole(self):
        def covered(line):
            difference = Difference(OTHER, "DO $$ $$;", [line])
            return any(entry.covers("brin", difference) for entry in LISTED)

        warning = "WARNING:  did not get bitmap indexscan plan for (int2col)"
        self.assertTrue(covered(f"+{warning}"))
        self.assertFalse(covered(f"-{warning}"))
