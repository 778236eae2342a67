"""Comparing the rows that two paths returned."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal

from . import BenchmarkError

Row = Sequence[object]
Rows = Sequence[Row]
Equality = Callable[[object, object], bool]


def identical(expected: object, actual: object) -> bool:
    """Compares text forms, because Decimal's own equality ignores the scale."""
    return repr(expected) == repr(actual)


def equivalent(expected: object, actual: object) -> bool:
    """Allows for DuckDB, which divides in floating point and does not pad char(n)."""
    if isinstance(expected, Decimal) and isinstance(actual, float):
        return math.isclose(expected, actual, rel_tol=1e-9)
    if isinstance(expected, str) and isinstance(actual, str):
        return expected.rstrip() == actual.rstrip()
    return expected == actual


def _sorted(rows: Rows) -> Rows:
    return sorted(rows, key=lambda row: [str(value).rstrip() for value in row])


def check(expected: Rows, actual: Rows, *, ordered: bool, same: Equality) -> None:
    if len(expected) != len(actual):
        raise BenchmarkError(f"wrong answer: {len(actual)} rows, but stock has {len(expected)}")
    if not ordered:
        expected, actual = _sorted(expected), _sorted(actual)
    for want, got in zip(expected, actual, strict=True):
        if len(want) != len(got) or not all(map(same, want, got)):
            raise BenchmarkError(f"wrong answer: {got}, but stock has {want}")
