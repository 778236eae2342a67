"""Differences that are neither plan text nor row order, each with its cause.

penstock.mode = force replaces index scans too, so the tests of what an index scan does can differ.
An entry covers a difference only if the statement and every changed line match.
"""

import re
from dataclasses import dataclass

from outputs import Difference

SERIALIZATION_FAILURE = r"\+ERROR:  could not serialize access due to read/write dependencies"


@dataclass(frozen=True)
class Listed:
    cause: str
    tests: str
    statement: str
    changed_line: str | None = None  # None: the same lines must appear, in another order

    def covers(self, test: str, difference: Difference) -> bool:
        if not re.fullmatch(self.tests, test) or not re.search(
            self.statement, difference.statement
        ):
            return False
        lines = difference.changes
        if self.changed_line:
            return all(re.match(self.changed_line, line) for line in lines)
        old, new = (sorted(line[1:] for line in lines if line[0] == sign) for sign in "-+")
        return old == new


INSPECTS_PLAN = "the test inspects its plan, and expects an index scan"
INDEX_EFFECT = "the test shows a side effect or a limitation of an index scan"
TIES = "rows that tie, or that an aggregate or a function sees, come in another order"
WHOLE_TABLE = "like any sequential scan, it takes a predicate lock on the whole table"

LISTED = (
    Listed(INSPECTS_PLAN, r"brin(_bloom|_multi)?", "", r"\+WARNING:  did not get .* plan for"),
    Listed(INSPECTS_PLAN, "gin", "return by index", r".*\| t$"),
    Listed(INSPECTS_PLAN, "horizons", "Heap Fetches", r"- +\d$|\+ +$"),
    Listed(INSPECTS_PLAN, "stats", r"st\.idx_scan >=", r". t +\| t +\|"),
    Listed(
        INDEX_EFFECT, "create_index", r"count\(\*\) FROM point_tbl WHERE f1 <@ poly", r". +[45]$"
    ),
    Listed(INDEX_EFFECT, "gist", r"order by circle\(p,1\)", r"-ERROR:  lossy distance|\+[ (-]"),
    Listed(INDEX_EFFECT, "mvcc", "clean_aborted_self_key", r".[ (]"),
    Listed(INDEX_EFFECT, "psql", r"select 1/\(15-unique2\)", r"-[ -]"),
    Listed(INDEX_EFFECT, "rowtypes_alter", "EXECUTE rta_stmt", r"-(ERROR:  row type|HINT)|\+[ (-]"),
    Listed(INDEX_EFFECT, "equivclass", "^explain", r"-|\+ERROR:  could not find commutator"),
    Listed(TIES, "create_index", "ORDER BY f1 <-> '0,1'"),
    Listed(TIES, "tuplesort", "FROM abbrev_abort_uuids ORDER BY abort_increasing LIMIT 5"),
    Listed(TIES, "psql_crosstab", "string_agg", r".*\b(3|7|foo|quux)\b"),
    Listed(
        TIES, "updatable_views", r"DELETE FROM v1 WHERE snoop", r".NOTICE:  snooped value: (9|10)$"
    ),
    Listed(WHOLE_TABLE, "tidscan", "SIReadLock", r"- tuple |\+ relation "),
    Listed(
        WHOLE_TABLE,
        "predicate-(gin|gist|hash)|multiple-row-versions|read-only-anomaly-2|serializable-parallel",
        "",
        SERIALIZATION_FAILURE,
    ),
    # The failed transaction's update is missing from what the waiting reader then sees.
    Listed(
        WHOLE_TABLE, "read-only-anomaly-3", "", rf"{SERIALIZATION_FAILURE}|.(step s|id|--|X|Y|\()"
    ),
    Listed(
        'the test drops any plan line with " Buffers: ", as in the key "Blocks Shared Buffers"',
        "explain",
        r"analyze, buffers, format yaml",
        r"-|\+( explain_filter|-+$|\(0 rows)",
    ),
)
