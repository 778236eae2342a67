"""Column types and the values that they are filled with."""

from dataclasses import dataclass
from random import Random

SUPPORT_OBJECTS = {
    "mood": "CREATE TYPE mood AS ENUM ('low', 'calm', 'high');\n"
    # A label added later has an odd OID, which says nothing about its place in the order.
    "ALTER TYPE mood ADD VALUE 'wary' BEFORE 'calm'",
    "noise": "CREATE FUNCTION noise(n int) RETURNS text IMMUTABLE\n"
    "RETURN (SELECT string_agg(md5(i::text), '') FROM generate_series(1, n) i)",
    "quantity": "CREATE DOMAIN quantity AS int4",
    "price": "CREATE DOMAIN price AS numeric(12,2)",
    "label": "CREATE DOMAIN label AS text",
    "caseless": "CREATE COLLATION caseless "
    "(provider = icu, locale = 'und-u-ks-level2', deterministic = false);\n"
    "CREATE DOMAIN caseless AS text COLLATE caseless",
}

TIME_ZONES = (
    "UTC",
    "America/New_York",
    "Europe/London",
    "America/Sao_Paulo",  # Its clocks changed at midnight,
    "Australia/Lord_Howe",  # by half an hour,
    "Pacific/Apia",  # and by a whole day.
    "Asia/Kathmandu",
)


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literals(values: str, separator: str = " ") -> tuple[str, ...]:
    return tuple(quote(value) for value in values.split(separator))


@dataclass(frozen=True)
class Type:
    """A way to declare a column. Expressions see only its kind."""

    kind: str
    declaration: str
    ordinary: str  # SQL for the value numbered @
    edges: tuple[str, ...]
    sums_exactly: bool = False  # even with its edges, in any order

    def value(self, number: str) -> str:
        return f"({self.ordinary.replace('@', number)})::{self.declaration}"

    def constant(self, random: Random) -> str:
        if random.random() < 0.35:
            return f"{random.choice(self.edges)}::{self.declaration}"
        return self.value(str(random.randrange(random.choice((3, 20, 60)))))


INT2 = literals("0 1 -1 2 127 128 255 256 181 182 32767 -32768 -32767")
INT4 = INT2 + literals("32768 46341 65536 16777217 2147483647 -2147483648 -2147483647")
INT8 = INT4 + literals(
    "2147483648 4294967296 3037000500 9007199254740993 999999999999999999 "
    "9223372036854775807 -9223372036854775808 -9223372036854775807"
)
SPECIAL_FLOATS = literals("0 -0 NaN Infinity -Infinity")
FLOAT4 = SPECIAL_FLOATS + literals(
    "0.1 0.5 1.5 2.5 -2.5 1e-45 1.17549435e-38 3.4028235e38 -3.4028235e38 16777216 32767.5 "
    "2147483648 -2147483648 9.223372e18"
)
FLOAT8 = FLOAT4 + literals(
    "5e-324 1e-300 1e300 1.7976931348623157e308 -1.7976931348623157e308 2147483647.5 "
    "9007199254740992 9223372036854775808 -9223372036854775808 0.49999999999999994"
)
PRICES = literals("0 0.01 -0.01 0.5 1 2.5 -2.5 9999.99 10000 9999999999.99 -9999999999.99")
NUMERIC = PRICES + literals(
    "0.000 1.0 1.00 0.0001 0.00001 1e-18 1e-19 1e-70 999999999999999999 1e18 -1e18 1e38 1e300 "
    "9223372036854775807 9223372036854775808 -9223372036854775808 2147483647.5 "
    "0.999999999999999999 123456789012345678901234567890.123456789 NaN Infinity -Infinity"
)
WORD = "(ARRAY['ab', 'Ab', 'abc', 'é', 'b_', '日本', 'b'])[1 + @ % 7] || @ / 7"
TEXT = literals(
    "| |a|a |a  |A|ab|ab0|AB0|abc|a\tb|a\nb|%|_|\\|a%b|it's|é|É|e\u0301|ß|ss|İ|\u0131|ǅ|\u212a|"
    "日本語|😀|a😀b|12|-7|abcdefgh|abcdefghi|abcdefghabcdefgh",
    "|",
)
# Either side of the one-byte header's limit, compressed, and out of line.
LONG_TEXT = (
    *TEXT[:6],
    "repeat('a', 126)",
    "repeat('a', 127)",
    "repeat('é', 300)",
    "repeat('ab', 1500)",
    "noise(80)",
)
DATES = literals(
    "2000-01-01|1999-12-31|1970-01-01|2000-02-29|1900-03-01|2021-01-03|2020-12-31|2021-03-14|"
    "2018-11-04|2011-12-30|0001-01-01|0001-12-31 BC|4714-11-25 BC|294276-12-30|infinity|-infinity",
    "|",
)
TIMESTAMPS = DATES + literals(
    "1999-12-31 23:59:59.999999|2000-01-01 00:00:00.000001|2021-03-14 02:30|2021-03-14 07:00|"
    "2021-11-07 01:30|2021-11-07 05:59:59.5|2021-11-07 06:00|2021-03-28 01:00|2021-10-03 02:15|"
    "2018-02-17 23:30|1883-11-18 12:00|2400-03-12 02:30|2020-01-31 12:00",
    "|",
)
INTERVALS = literals("0|1 day|24:00|1 mon|30 days|-1 day 24:00|1 year|-1 mon|0.000001 sec", "|")
JSON = literals(
    'null|true|1|1.0|"ab"|[]|{}|[1, 2, "ab"]|[[1]]|["a"]|{"a": 1}|{"a": 1.00}|{"a": null}|{"": 0}|'
    '{"a": {"b": [1, 2]}, "b": "é"}|{"a": "x\\ny", "ab": false}|{"a": 1e30}',
    "|",
)

COMMON_TYPES = (
    Type("bool", "bool", "@ % 2 = 0", literals("t f")),
    Type("int2", "int2", "@ - 5", INT2),
    Type("int4", "int4", "@ - 5", INT4),
    Type("int8", "int8", "@ - 5", INT8),
    Type("int8", "int8", "(@ - 5) * 4294967296", INT8),
    Type("float4", "float4", "(@ % 100 - 5) / 4.0", FLOAT4),
    Type("float4", "float4", "(@ % 100 - 5) / 4.0", SPECIAL_FLOATS, sums_exactly=True),
    Type("float8", "float8", "(@ - 5) / 4.0", FLOAT8),
    Type("float8", "float8", "(@ - 5) / 4.0", SPECIAL_FLOATS, sums_exactly=True),
    Type("numeric", "numeric", "round((@ - 5) * 0.25, @ % 4)", NUMERIC),
    Type("numeric", "numeric(12,2)", "(@ - 5) * 0.25", PRICES),
    Type("numeric", "numeric(12,2)", "@ * 1234.57", (*PRICES, "'NaN'")),
    Type("numeric", "numeric(30,10)", "@ * 71234567890123.0000000007", PRICES),
    Type("date", "date", "date '2021-03-01' + @", (*DATES, "'5874897-12-31'")),
    Type("timestamp", "timestamp", "timestamp '2021-03-13' + @ * interval '95 min'", TIMESTAMPS),
    Type("timestamptz", "timestamptz", "to_timestamp(1636200000 + @ * 5700)", TIMESTAMPS),
    Type("text", "text", WORD, TEXT),
    Type("text", "text", WORD, LONG_TEXT),
    Type("text", "varchar(9)", WORD, TEXT),
    Type("bpchar", "char(6)", WORD, TEXT),
    Type("bpchar", "bpchar", f"{WORD} || repeat(' ', @ % 3)", TEXT),
)
RARE_TYPES = (
    Type("int4", "quantity", "@ - 5", INT4),
    Type("numeric", "price", "(@ - 5) * 0.25", PRICES),
    Type("text", "label", WORD, TEXT),
    Type("caseless", "caseless", WORD, TEXT),
    Type("time", "time", "time '00:00' + @ * interval '7 min'", literals("24:00 23:59:59.999999")),
    Type("interval", "interval", "(@ - 5) * interval '5 hours'", INTERVALS, sums_exactly=True),
    Type(
        "interval",
        "interval",
        "make_interval(0, @ % 5, 0, @ % 7 - 3, @)",
        (*INTERVALS, *literals("178000000 years|-2147483647 days|2562047788 hours", "|")),
    ),
    Type("uuid", "uuid", "md5(@::text)", literals(f"{'0' * 32} {'f' * 32} 8{'0' * 31}")),
    Type("bytea", "bytea", "substr(int4send(@), 1 + @ % 4)", literals(r" \x00 \x0000 \x80 \xff a")),
    Type("oid", "oid", "@", literals("0 2147483647 2147483648 4294967295")),
    Type("mood", "mood", "(enum_range(NULL::mood))[1 + @ % 4]", literals("low wary")),
    Type(
        "money",
        "money",
        "(@ - 5) * 0.25",
        literals("0 -0.01 92233720368547758.07 -92233720368547758.07"),
    ),
    Type(
        "inet",
        "inet",
        "inet '10.0.0.0' + @ * 37",
        literals("0.0.0.0/0 10.0.0.0/8 10.0.0.37/24 255.255.255.255 ::/0 ::1 ::ffff:10.0.0.0"),
    ),
    Type(
        "ints",
        "int4[]",
        "ARRAY[@ % 5, @ - 5]",
        literals("{} {NULL} {1} {1,NULL,2} {1,1} [0:1]={1,2} {{1,2},{3,4}}"),
    ),
    Type("texts", "text[]", f"ARRAY[{WORD}, 'a']", literals('{} {NULL} {""} {a,NULL,é}')),
    Type("jsonb", "jsonb", f"jsonb_build_object('a', @ % 9, 'b', {WORD})", JSON),
)

TYPES_OF_KIND: dict[str, list[Type]] = {}
for _type in COMMON_TYPES + RARE_TYPES:
    TYPES_OF_KIND.setdefault(_type.kind, []).append(_type)

COMMON_KINDS = tuple(dict.fromkeys(type_.kind for type_ in COMMON_TYPES))
RARE_KINDS = tuple(kind for kind in TYPES_OF_KIND if kind not in COMMON_KINDS)
