"""The Star Schema Benchmark's tables. docs/benchmarks.md lists how they differ from its own."""

import math
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

from .tables import Column, Table, computed, draw, element, pick

_NATIONS_BY_REGION = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "AMERICA": ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "EUROPE": ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
}
_NATIONS = [nation for nations in _NATIONS_BY_REGION.values() for nation in nations]
_REGIONS = [region for region, nations in _NATIONS_BY_REGION.items() for _ in nations]
_SEGMENTS = ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"]
_COLORS = ["almond", "azure", "burlywood", "coral", "forest", "green", "lavender", "turquoise"]
_TYPES = ["ECONOMY ANODIZED STEEL", "PROMO PLATED TIN", "STANDARD POLISHED BRASS"]
_CONTAINERS = ["SM CASE", "MED BOX", "LG PACK", "JUMBO JAR", "WRAP DRUM"]
_PRIORITIES = ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"]
_SHIP_MODES = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]
_SEASONS = [*["Winter"] * 3, "Spring", *["Summer"] * 4, "Fall", "Fall", "Christmas", "Christmas"]

_DAYS = [date(1992, 1, 1) + timedelta(days) for days in range(2557)]
_LAST_ORDER_DAY = _DAYS.index(date(1998, 8, 2))
_MOST_LINES = 7


def _of_day(attribute: Callable[[date], int | str], index: str = "n - 1") -> str:
    return element([attribute(day) for day in _DAYS], index)


def _date_key(day: date) -> int:
    return int(f"{day:%Y%m%d}")


def _dates() -> Table:
    columns = [
        ("d_datekey", "integer", _of_day(_date_key)),
        ("d_date", "char(18)", _of_day(lambda day: f"{day:%B} {day.day}, {day.year}")),
        ("d_dayofweek", "char(9)", _of_day(lambda day: f"{day:%A}")),
        ("d_month", "char(9)", _of_day(lambda day: f"{day:%B}")),
        ("d_year", "integer", _of_day(lambda day: day.year)),
        ("d_yearmonthnum", "integer", _of_day(lambda day: day.year * 100 + day.month)),
        ("d_yearmonth", "char(7)", _of_day(lambda day: f"{day:%b%Y}")),
        ("d_daynuminweek", "integer", _of_day(lambda day: day.isoweekday() % 7 + 1)),
        ("d_daynuminmonth", "integer", _of_day(lambda day: day.day)),
        ("d_daynuminyear", "integer", _of_day(lambda day: int(f"{day:%j}"))),
        ("d_monthnuminyear", "integer", _of_day(lambda day: day.month)),
        ("d_weeknuminyear", "integer", _of_day(lambda day: int(f"{day:%j}") // 7 + 1)),
        ("d_sellingseason", "varchar(12)", _of_day(lambda day: _SEASONS[day.month - 1])),
        ("d_lastdayinweekfl", "integer", _of_day(lambda day: int(day.isoweekday() == 6))),
        ("d_lastdayinmonthfl", "integer", _of_day(lambda day: int((day + timedelta(1)).day == 1))),
        ("d_holidayfl", "integer", _of_day(lambda day: int(f"{day:%m%d}" in ("0101", "1225")))),
        ("d_weekdayfl", "integer", _of_day(lambda day: int(day.isoweekday() < 6))),
    ]
    return computed("ssb", "dates", len(_DAYS), columns)


def _company(prefix: str, key: str, title: str) -> list[Column]:
    nation = draw(f"{prefix}_nation", 0, len(_NATIONS) - 1)
    city = element([f"{name:<9.9}" for name in _NATIONS], nation)
    phone = " || '-' || ".join(draw(f"{prefix}_phone{n}", 100, 999) for n in range(3))
    return [
        (f"{prefix}_{key}", "integer", "n"),
        (f"{prefix}_name", "varchar(25)", f"'{title}#' || lpad(CAST(n AS text), 9, '0')"),
        (f"{prefix}_address", "varchar(25)", f"left(md5('{prefix}' || n), 18)"),
        (f"{prefix}_city", "char(10)", f"{city} || {draw(f'{prefix}_city', 0, 9)}"),
        (f"{prefix}_nation", "char(15)", element(_NATIONS, nation)),
        (f"{prefix}_region", "char(12)", element(_REGIONS, nation)),
        (f"{prefix}_phone", "char(15)", f"({nation} + 10) || '-' || {phone}"),
    ]


def _part(count: int) -> Table:
    maker = f"'MFGR#' || {draw('p_mfgr', 1, 5)}"
    category = f"{maker} || {draw('p_category', 1, 5)}"
    columns = [
        ("p_partkey", "integer", "n"),
        ("p_name", "varchar(22)", f"{pick('p_name', _COLORS)} || ' ' || {pick('p_hue', _COLORS)}"),
        ("p_mfgr", "char(6)", maker),
        ("p_category", "char(7)", category),
        ("p_brand1", "char(9)", f"{category} || {draw('p_brand1', 1, 40)}"),
        ("p_color", "varchar(11)", pick("p_color", _COLORS)),
        ("p_type", "varchar(25)", pick("p_type", _TYPES)),
        ("p_size", "integer", draw("p_size", 1, 50)),
        ("p_container", "char(10)", pick("p_container", _CONTAINERS)),
    ]
    return computed("ssb", "part", count, columns)


def _lineorder(orders: int, customers: int, suppliers: int, parts: int) -> Table:
    # Every order has a number for each line that it could have, and keeps the first few.
    order, line = f"((n - 1) / {_MOST_LINES} + 1)", f"((n - 1) % {_MOST_LINES} + 1)"
    # OFFSET keeps PostgreSQL from computing these again wherever they are used.
    source = f"""(
        SELECT n, {order} AS o, {line} AS line, {draw("lo_partkey", 1, parts)} AS p,
               {draw("lo_orderdate", 0, _LAST_ORDER_DAY, order)} AS ordered,
               {draw("lo_quantity", 1, 50)} AS quantity, {draw("lo_discount", 0, 10)} AS discount
        FROM {{numbers}} WHERE {line} <= {draw("lines", 1, _MOST_LINES, order)}
        OFFSET 0) AS lines"""
    cents = "(90000 + p / 10 % 20001 + 100 * (p % 1000))"
    # A third of the customers never order.
    buyer = draw("lo_custkey", 0, customers * 2 // 3 - 1, "o")
    columns = [
        ("lo_orderkey", "bigint", "o"),
        ("lo_linenumber", "integer", "line"),
        ("lo_custkey", "integer", f"{buyer} * 3 / 2 + 1"),
        ("lo_partkey", "integer", "p"),
        ("lo_suppkey", "integer", draw("lo_suppkey", 1, suppliers)),
        ("lo_orderdate", "integer", _of_day(_date_key, "ordered")),
        ("lo_orderpriority", "char(15)", pick("lo_orderpriority", _PRIORITIES, "o")),
        ("lo_shippriority", "char(1)", "'0'"),
        ("lo_quantity", "integer", "quantity"),
        ("lo_extendedprice", "integer", f"quantity * {cents}"),
        ("lo_ordtotalprice", "integer", draw("lo_ordtotalprice", 90_000, 40_000_000, "o")),
        ("lo_discount", "integer", "discount"),
        ("lo_revenue", "integer", f"quantity * {cents} * (100 - discount) / 100"),
        ("lo_supplycost", "integer", f"{cents} * 6 / 10"),
        ("lo_tax", "integer", draw("lo_tax", 0, 8)),
        ("lo_commitdate", "integer", _of_day(_date_key, f"ordered + {draw('lo_commit', 30, 90)}")),
        ("lo_shipmode", "char(10)", pick("lo_shipmode", _SHIP_MODES)),
    ]
    return replace(computed("ssb", "lineorder", orders * _MOST_LINES, columns, source), large=True)


def tables(scale: float) -> list[Table]:
    customers, suppliers = round(30_000 * scale), round(2_000 * scale)
    parts = round(200_000 * (math.floor(1 + math.log2(scale)) if scale >= 1 else scale))
    segment = ("c_mktsegment", "char(10)", pick("c_mktsegment", _SEGMENTS))
    return [
        _lineorder(round(1_500_000 * scale), customers, suppliers, parts),
        _part(parts),
        computed("ssb", "customer", customers, [*_company("c", "custkey", "Customer"), segment]),
        computed("ssb", "supplier", suppliers, _company("s", "suppkey", "Supplier")),
        _dates(),
    ]
