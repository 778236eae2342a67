"""The queries of bench/queries, their groups, and what is asked of each."""

import re
from dataclasses import dataclass
from pathlib import Path

_FOLDER = Path(__file__).parent.parent / "queries"


@dataclass(frozen=True)
class Query:
    name: str
    dataset: str
    text: str
    via: str = ""  # prepare, cursor or copy
    sees_indexes: bool = False

    def statement(self, scale: float) -> str:
        return self.text.replace(":scale", str(scale))

    def mentions(self, table: str) -> bool:
        return re.search(rf"\b{table}\b", self.text) is not None

    @property
    def is_ordered(self) -> bool:
        return "ORDER BY" in self.text


def _read(file: str, dataset: str) -> dict[str, Query]:
    text = (_FOLDER / file).read_text(encoding="utf-8")
    found = re.findall(r"^-- name: (\S+)(?: via (\w+))?\n(.*?);$", text, re.MULTILINE | re.DOTALL)
    return {name: Query(name, dataset, statement, via) for name, via, statement in found}


_TPCH = _read("tpch.sql", "tpch")
_SSB = _read("ssb.sql", "ssb")
_FAMILIES = _read("families.sql", "families")
_EVENTS = _read("events.sql", "events")

QUERIES = _read("lineitem.sql", "tpch") | _TPCH | _SSB | _FAMILIES | _EVENTS

GROUPS = {
    "scans": ["q6", "select", "like"],
    "listed": ["q6", "select", "like", "q1", "q14", "suppliers", "top10"],
    "ssb": list(_SSB),
    "tpch": list(_TPCH),
    "families": list(_FAMILIES),
    "events": list(_EVENTS),
}

# These fail if their largest table is not offloaded, unless only the group tpch asked for them.
MUST_OFFLOAD = {*GROUPS["listed"], *_SSB}

# What --require-fused applies to.
MUST_FUSE = {*_SSB, "q1", "q3", "q5", "q6", "q10", "q12", "q14", "q19"}
