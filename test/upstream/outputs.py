"""Compares two outputs of psql or the isolation tester, one result table at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from pathlib import Path

PLAN = "plan text"
ORDER = "order of unordered rows"
OTHER = "other"

RULE = re.compile(r"-{2,}(\+-+)*")
FOOTER = re.compile(r"\(\d+ rows?\)")
# Some tests pass EXPLAIN's output through a function, which renames the column.
PLAN_TEXT = re.compile(r"\A\s*QUERY PLAN|\b(Seq|Index|Index Only|Bitmap Heap|Custom) Scan\b")
BARE_PLAN_LINE = re.compile(r". +((Seq|Custom) Scan |Device:|(Device )?Filter:)")
MOST_LINES_SHOWN = 30


@dataclass(frozen=True)
class Block:
    """A result table, or one line of anything else."""

    lines: tuple[str, ...]

    @property
    def is_table(self) -> bool:
        return len(self.lines) > 1

    @property
    def is_plan(self) -> bool:
        return self.is_table and bool(PLAN_TEXT.search("\n".join(self.lines)))

    @property
    def essence(self) -> tuple[str, ...]:
        """The same for any two plans, and for the same rows in any order."""
        return () if self.is_plan else (self.lines[0], *sorted(self.lines[1:]))


@dataclass(frozen=True)
class Difference:
    kind: str
    statement: str
    changes: list[str]  # lines that start with - or +

    def text(self) -> str:
        return "\n".join([self.statement, *self.changes[:MOST_LINES_SHOWN]])


def table_end(lines: list[str], start: int) -> int | None:
    if lines[start].startswith("--") or not RULE.fullmatch("".join(lines[start + 1 : start + 2])):
        return None
    for end in range(start + 2, len(lines)):
        if FOOTER.fullmatch(lines[end]):
            return end + 1
        if not lines[end]:
            break
    return None


def read_blocks(path: Path) -> list[Block]:
    lines = path.read_text(encoding="utf-8", errors="backslashreplace").split("\n")
    blocks, start = [], 0
    while start < len(lines):
        end = table_end(lines, start) or start + 1
        if lines[start]:
            blocks.append(Block(tuple(lines[start:end])))
        start = end
    return blocks


def statement_before(blocks: list[Block], index: int) -> str:
    """The SQL that psql echoed, or the step that the isolation tester ran."""
    lines: list[str] = []
    for block in reversed(blocks[:index]):
        line = block.lines[0]
        if block.is_table or (lines and re.search(r";\s*(--.*)?$", line)):
            break
        if not re.match(r"\s*--|NOTICE:", line):
            lines.insert(0, line)
        if line.startswith("step "):
            break
    return "\n".join(lines)


def is_ordered(statement: str) -> bool:
    """Whether there is an ORDER BY outside all parentheses."""
    while (outer := re.sub(r"\([^()]*\)", "", statement)) != statement:
        statement = outer
    return bool(re.search(r"order\s+by", statement, re.IGNORECASE))


def changes(expected: list[Block], actual: list[Block]) -> list[str]:
    old, new = ([line for block in side for line in block.lines] for side in (expected, actual))
    return [line for line in list(unified_diff(old, new, n=0))[2:] if line[0] in "+-"]


def is_bare_plan(lines: list[str]) -> bool:
    """With psql's tuples_only, a plan has no header or footer."""
    return all(BARE_PLAN_LINE.match(line) for line in lines)


def compare(expected: list[Block], actual: list[Block]) -> Iterator[Difference]:
    old, new = ([block.essence for block in side] for side in (expected, actual))
    for tag, first, last, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            lines = changes(expected[first:last], actual[start:end])
            kind = PLAN if is_bare_plan(lines) else OTHER
            yield Difference(kind, statement_before(expected, first), lines)
            continue
        for i, block in enumerate(actual[start:end], first):
            if block != expected[i]:
                statement = statement_before(expected, i)
                kind = PLAN if block.is_plan else OTHER if is_ordered(statement) else ORDER
                yield Difference(kind, statement, changes([expected[i]], [block]))
