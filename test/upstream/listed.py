"""Differences that are neither plan text nor row order, each with its cause.

penstock.mode = force replaces index scans and hash joins too, so tests of those can differ.
An entry covers a difference only if the statement and every changed line match.
"""

import re
from dataclasses import dataclass

from outputs import Difference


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


INSPECTS_PLAN = "the test inspects its plan, and expects an index scan or a Hash node"
INDEX_EFFECT = "the test shows a side effect or a limitation of an index scan"
TIES = "rows that tie, or that an aggregate or a function sees, come in another order"

LISTED = (
    Listed(INSPECTS_PLAN, r"brin(_bloom|_multi)?", "", r"\+WARNING:  did not get .* plan for"),
    Listed(INSPECTS_PLAN, "stats", r"st\.idx_scan >=", r". t +\| t +\|"),
    # It reads a Hash node's batch counts from the plan, and gets NULLs where the join is fused.
    Listed(INSPECTS_PLAN, "join_hash", r"\$\$\);", r"- +[tf\d]+( +\| +[tf\d]+)?$|\+[ |]*$"),
    Listed(
        INSPECTS_PLAN,
        "partition_prune",
        r"explain_parallel_append\('execute ab_q5",
        r". *(explain_parallel_append|-+$|->|Workers|Subplans|Device|\(\d rows)",
    ),
    Listed(INDEX_EFFECT, "psql", r"select 1/\(15-unique2\)", r"-[ -]"),
    Listed(INDEX_EFFECT, "equivclass", "^explain", r"-|\+ERROR:  could not find commutator"),
    Listed(TIES, "tuplesort", r"FROM abbrev_abort_uuids ORDER BY (no)?abort_\w+creasing LIMIT 5"),
    Listed(TIES, "tuplesort", "ORDER BY noabort_increasing LIMIT 5", r". +(3|20004) \| 00000002-"),
    Listed(TIES, "psql_crosstab", "string_agg", r".*\b(3|7|foo|quux)\b"),
    Listed(
        TIES, "updatable_views", r"DELETE FROM v1 WHERE snoop", r".NOTICE:  snooped value: (9|10)$"
    ),
    Listed(
        'the test drops any plan line with " Buffers: ", as in the key "Blocks Shared Buffers"',
        "explain",
        r"analyze, buffers, format yaml",
        r"-|\+( explain_filter|-+$|\(0 rows)",
    ),
)
