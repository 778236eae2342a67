"""Checking stock's rows against TPC-H's answers for scale 1: dbgen/answers in its tool kit.

A file has a line of column names and then a line for each row, with | between values.
"""

from decimal import Decimal, InvalidOperation
from pathlib import Path

from . import BenchmarkError
from .answers import Row, Rows

# Figures are published to the cent. The specification allows sums $100 and averages 1%, but
# the published ones are all within a part in ten million.
_CENT = Decimal("0.01")
_RELATIVE = Decimal("1e-7")


def _is_close(difference: Decimal, value: Decimal) -> bool:
    return difference <= 100 and difference <= abs(value) * _RELATIVE


def _matches(text: str, value: object) -> bool:
    if not isinstance(value, int | Decimal):
        return text.strip() == str(value).strip()
    try:
        difference = abs(Decimal(text) - value)
        return difference <= _CENT or (isinstance(value, Decimal) and _is_close(difference, value))
    except InvalidOperation:
        return False


def _same_row(line: str, row: Row) -> bool:
    fields = line.split("|")
    return len(fields) == len(row) and all(map(_matches, fields, row))


def check(folder: Path, query: str, rows: Rows) -> None:
    text = (folder / f"{query}.out").read_text(encoding="utf-8", errors="replace")
    lines = text.strip().split("\n")[1:]
    if len(lines) != len(rows):
        raise BenchmarkError(f"{len(rows)} rows, but the published answer has {len(lines)}")
    for line, row in zip(lines, rows, strict=True):
        if not _same_row(line, row):
            raise BenchmarkError(f"the published answer has {line}, not {'|'.join(map(str, row))}")
