"""A table with a column for each family of types. Only PostgreSQL loads it."""

from dataclasses import replace

from .tables import Table, computed, draw, pick

_ROWS_PER_SCALE = 1_000_000

_STATES = ["new", "paid", "shipped", "delivered", "returned"]
_CITIES = ["Zürich", "São Paulo", "Kraków", "Lagos", "Osaka", "Toronto", "Zagreb", "Lima"]
_WORDS = ["late", "lost", "Urgent", "parcel", "invoice", "fragile", "café", "pending", "signed"]


def tables(scale: float) -> list[Table]:
    start, second = "timestamptz '2020-01-01 00:00+00'", "interval '1 second'"
    words = " || ' ' || ".join(pick(f"word{n}", _WORDS) for n in range(4))
    kind = pick("kind", ["gift", "sale", "swap"])
    columns = [
        ("id", "bigint", "n"),
        ("small", "smallint", draw("small", 0, 999)),
        ("quantity", "integer", draw("quantity", 0, 299_999)),
        ("big", "bigint", f"{draw('big', 0, 10**9)} * 1000"),
        ("rebate", "integer", f"nullif({draw('rebate', 0, 99)}, 0)"),
        ("ratio", "real", f"{draw('ratio', 0, 9999)} / 1000::float8"),
        ("weight", "double precision", f"{draw('weight', 0, 999_999)} / 1000::float8"),
        ("price", "numeric(12,2)", f"{draw('price', 0, 999_999)} * 0.01"),
        ("day", "date", f"date '2020-01-01' + {draw('day', 0, 1825)}::integer"),
        ("moment", "timestamptz", f"{start} + {draw('moment', 0, 1825 * 86400)} * {second}"),
        ("clock", "time", f"time '00:00' + {draw('clock', 0, 86399)} * {second}"),
        ("duration", "interval", f"{draw('duration', 0, 86399)} * {second}"),
        ("token", "uuid", "md5('token' || n)"),
        ("state", "families.state", pick("state", _STATES)),
        ("fee", "money", f"{draw('fee', 0, 99_999)} * 0.01"),
        ("address", "inet", f"inet '10.0.0.0' + {draw('address', 0, 2**24 - 1)}"),
        ("digest", "bytea", "decode(md5('digest' || n), 'hex')"),
        ("tags", "integer[]", f"ARRAY[{', '.join(draw(f'tag{n}', 0, 199) for n in range(3))}]"),
        ("document", "jsonb", f"jsonb_build_object('kind', {kind}, 'rank', {draw('rank', 0, 19)})"),
        ("code", "char(2)", pick("code", ["AA", "BE", "CH", "DK"])),
        ("city", "varchar(20)", pick("city", _CITIES)),
        ("note", "text", f"{words} || ' ' || {draw('note', 0, 9999)}"),
    ]
    prelude = (
        "DROP TYPE IF EXISTS families.state;"
        f"CREATE TYPE families.state AS ENUM ({', '.join(map(repr, _STATES))})"
    )
    table = computed("families", "sample", round(_ROWS_PER_SCALE * scale), columns)
    return [replace(table, prelude=prelude, large=True)]
