"""What a table is to the loaders, and the means to compute one from its row numbers.

The SQL made here gives the same rows in PostgreSQL and in DuckDB with integer_division on.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from .processes import CORES

# Each TPC-H generator builds its own pool of comment text, of 300 MB.
LOADERS = min(CORES, 16)

_PRIME = 2**31 - 1
_SMALLEST_PART = 100_000

Column = tuple[str, str, str]  # name, type, expression


@dataclass(frozen=True)
class Table:
    schema: str
    name: str
    columns: str
    parts: int  # how many loaders share it
    selects: Sequence[str] = ()  # one for each part; none if tpchgen-cli makes the rows
    prelude: str | None = None  # creates the types that it needs
    indexes: dict[str, str] = field(default_factory=dict)  # key columns by name; pkey is unique
    large: bool = False  # worth a process on every core
    visible_share: float = 1  # of its pages, how many are left all-visible
    partition_key: str | None = None
    partitions: Sequence[str] = ()  # their ranges

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


def draw(stream: str, low: int, high: int, key: str = "n") -> str:
    """A uniform integer that depends only on the stream's name and the key, which is below 2^32."""
    digest = hashlib.sha256(stream.encode()).digest()
    a, b, c = (int.from_bytes(digest[at : at + 4], "big") % _PRIME for at in (0, 4, 8))
    mixed = f"(({key} * {a} + {b}) % {_PRIME} * {key} + {c}) % {_PRIME}"
    return f"({low} + {mixed} % {high - low + 1})"


def element(values: Sequence[int | str], index: str) -> str:
    """Counts from 0."""
    return f"(ARRAY[{', '.join(map(repr, values))}])[CAST({index} AS integer) + 1]"


def pick(stream: str, values: Sequence[int | str], key: str = "n") -> str:
    return element(values, draw(stream, 0, len(values) - 1, key))


def computed(
    schema: str, name: str, count: int, columns: list[Column], source: str = "{numbers}"
) -> Table:
    """The expressions read from source, in which {numbers} has n from 1 to count."""
    parts = min(LOADERS, math.ceil(count / _SMALLEST_PART))
    values = ", ".join(f"CAST({expression} AS {kind})" for _, kind, expression in columns)
    selects = []
    for part in range(parts):
        first, last = count * part // parts + 1, count * (part + 1) // parts
        numbers = f"generate_series(CAST({first} AS bigint), {last}) AS numbers (n)"
        selects.append(f"SELECT {values} FROM {source.format(numbers=numbers)}")
    definition = ", ".join(f"{column} {kind}" for column, kind, _ in columns)
    return Table(schema, name, definition, parts, selects)
