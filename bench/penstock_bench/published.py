"""Checking stock's rows against TPC-H's answers for scale 1.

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

# Generators differ in their random text, and DuckDB's answers hold its own.
_FREE_TEXT = ("_address", "_comment")


def _is_close(difference: Decimal, value: Decimal) -> bool:
    return difference <= 100 and difference <= abs(value) * _RELATIVE


def _matches(column: str, text: str, value: object) -> bool:
    if not isinstance(value, int | Decimal):
        return column.strip().endswith(_FREE_TEXT) or text.strip() == str(value).strip()
    try:
        difference = abs(Decimal(text) - value)
        return difference <= _CENT or (isinstance(value, Decimal) and _is_close(difference, value))
    except InvalidOperation:
        return False


def _same_row(header: str, line: str, row: Row) -> bool:
    columns, fields = header.split("|"), line.split("|")
    return len(columns) == len(fields) == len(row) and all(map(_matches, columns, fields, row))


def check(folder: Path, query: str, rows: Rows) -> None:
    text = (folder / f"{query}.out").read_text(encoding="utf-8", errors="replace")
    header, *lines = text.strip().split("\n")
    if len(lines) != len(rows):
        raise BenchmarkError(f"{len(rows)} rows, but the published answer has {len(lines)}")
    for line, row in zip(lines, rows, strict=True):
        if not _same_row(header, line, row):
            raise BenchmarkError(f"the published answer has {line}, not {'|'.join(map(str, row))}")
