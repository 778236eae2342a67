"""An event log of 100 columns in time order, with long text, jsonb, many NULLs and skew.

It comes in several sizes and states. Only PostgreSQL loads it.
"""

from dataclasses import replace

from .tables import Column, Table, computed, draw, element, pick

_ROWS_PER_SCALE = 1_000_000
_SMALL_ROWS = 10_000
_PARTITIONS = 1000
_SPARSE_COLUMNS = 86

_START = "timestamptz '2024-01-01 00:00+00'"
_SECONDS = 366 * 86400

_KINDS = ["view", "click", "search", "cart", "login", "purchase", "refund", "crash"]
_COUNTRIES = ["US", "IN", "BR", "DE", "JP", "FR", "NG", "MX", "PL", "KR", "NZ", "IS"]
_PHRASES = [
    "request served from the regional cache",
    "upstream replied after a retry",
    "session token refreshed for the client",
    "payload exceeded the soft limit and was compressed",
    "connection reset by peer while reading headers",
    "rendered the page with personalised recommendations",
    "deadline exceeded waiting for the inventory service",
]


def _skewed(stream: str, count: int) -> str:
    """From 0 to count - 1, with half of the rows in the lowest sixteenth."""
    return f"floor(power({draw(stream, 0, 999_999)} / 1000000::float8, 4) * {count})"


def _sometimes(stream: str, percent: int, value: str) -> str:
    return f"CASE WHEN {draw(stream + '?', 0, 99)} < {percent} THEN {value} END"


def _sparse_column(number: int) -> Column:
    name = f"extra{number}"
    value = draw(name, 0, 9999)
    kind, value = [
        ("integer", value),
        ("text", f"'tag' || {value}"),
        ("double precision", f"{value} / 7::float8"),
        ("numeric", f"{value} * 0.01"),
    ][number % 4]
    return name, kind, _sometimes(name, 10, value)


def _columns(rows: int) -> list[Column]:
    message = " || '; ' || ".join(pick(f"phrase{n}", _PHRASES) for n in range(4))
    plan = element(["free", "team", "enterprise"], _skewed("plan", 3))
    details = f"'plan', {plan}, 'retries', {_skewed('retries', 8)}, 'build', md5('b' || n % 50)"
    return [
        ("id", "bigint", "n"),
        ("at", "timestamptz", f"{_START} + (n - 1) * {_SECONDS} / {rows} * interval '1 second'"),
        ("kind", "text", element(_KINDS, _skewed("kind", len(_KINDS)))),
        ("account", "integer", _skewed("account", 100_000)),
        ("session", "uuid", "md5('session' || n / 7)"),
        ("country", "varchar(2)", element(_COUNTRIES, _skewed("country", len(_COUNTRIES)))),
        ("status", "smallint", element([200, 304, 404, 500], _skewed("status", 4))),
        ("latency", "double precision", f"{_skewed('latency', 300_000)} / 100"),
        ("amount", "numeric", _sometimes("amount", 20, f"{draw('amount', 1, 99_999)} * 0.01")),
        ("url", "text", f"'https://shop.example/items/' || {_skewed('url', 50_000)}"),
        ("message", "text", f"{message} || ' #' || n"),
        ("details", "jsonb", f"jsonb_build_object({details})"),
        *map(_sparse_column, range(_SPARSE_COLUMNS)),
        ("mobile", "boolean", f"{draw('mobile', 0, 2)} > 0"),
        ("bytes", "bigint", draw("bytes", 100, 5_000_000)),
    ]


def _log(name: str, rows: int) -> Table:
    return replace(computed("events", name, rows, _columns(rows)), large=rows > _SMALL_ROWS)


def _partitioned(name: str, rows: int) -> Table:
    bounds = [
        f"({_START} + {_SECONDS * number // _PARTITIONS} * interval '1 second')"
        for number in range(_PARTITIONS + 1)
    ]
    partitions = [f"FROM {bounds[n]} TO {bounds[n + 1]}" for n in range(_PARTITIONS)]
    return replace(_log(name, rows), large=False, partition_key="at", partitions=partitions)


def tables(scale: float) -> list[Table]:
    rows = round(_ROWS_PER_SCALE * scale)
    accounts: list[Column] = [
        ("account", "integer", "n - 1"),
        ("owner", "text", "'owner ' || n"),
        ("tier", "text", pick("tier", ["bronze", "silver", "gold", "trial"])),
    ]
    return [
        _log("log", rows),
        _log("small_log", _SMALL_ROWS),
        replace(_log("fresh_log", rows // 4), visible_share=0),
        replace(_log("changed_log", rows // 4), visible_share=0.5),
        _partitioned("split_log", rows),
        computed("events", "accounts", 100_000, accounts),
    ]
