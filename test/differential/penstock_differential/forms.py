"""The shapes of expressions. To test a function, add a line.

A line is a result kind and SQL. {kind} is an expression, {=kind} a constant, {list} some constants
of the kind before it, and {name} one of WORDS[name]. A line that starts with T stands for one line
for each of the kinds between the brackets. A ! after the kind marks SQL that can raise an error.
"""

import re
from dataclasses import dataclass

from .values import TIME_ZONES, TYPES_OF_KIND, literals

WORDS = {
    "cmp": ("=", "=", "<>", "<", "<=", ">", ">="),
    "not": ("", "NOT"),
    "any": ("ANY", "ALL"),
    "truth": ("TRUE", "FALSE", "UNKNOWN"),
    "sum": ("+", "-"),
    "ring": ("+", "-", "*"),
    "small": ("2", "3", "7", "100"),
    "place": ("0", "1", "2", "3", "-1", "9"),
    "extreme": ("GREATEST", "LEAST"),
    "rounding": ("round", "floor", "ceil", "trunc"),
    "pattern": literals(r"% _ a% %0 %b% a_0 _b% %é% __ %\_% %\%% ab0 %a%b%1 日_% %😀_ A% %\\ "),
    "regex": literals(r"^a b0$ a.c é|日 ^[a-c]+\d$ (ab)+ ab?c ab*0 a{0}b (?i)AB \mab ^$ b\_ [^a]b"),
    "field": ("year", "quarter", "month", "week", "day", "dow", "isodow", "doy", "isoyear"),
    "clock": ("hour", "minute", "second", "microseconds", "epoch"),
    "unit": literals("century year quarter month week day hour minute second"),
    "zone": literals(" ".join(TIME_ZONES)),
    "key": literals("a b ab z "),
    "contains": ("@>", "<@", "&&"),
    "subnet": ("<<", "<<=", ">>", ">>=", "&&"),
}

COMMON = """
bool [*] {T} {cmp} {=T}
bool [*] {T} {cmp} {=T}
bool [*] {T} {cmp} {T}
bool [*] {T} {not} BETWEEN {=T} AND {=T}
bool [*] {T} IS {not} NULL
bool [*] {T} IS {not} DISTINCT FROM {T}
bool [*] {T} {not} IN ({list})
bool [scalar] {T} {cmp} {any} (ARRAY[{list}])
T [*] CASE WHEN {bool} THEN {T} ELSE {T} END
T [*] CASE WHEN {bool} THEN {T} WHEN {bool} THEN {=T} END
T [*] COALESCE({T}, {T})
T [*] NULLIF({T}, {T})
int4 [int4 text numeric] CASE {T} WHEN {=T} THEN {int4} WHEN {T} THEN 1 ELSE 0 END
bool [int2 int8 float4 float8 numeric] {T} {cmp} {int4}
bool [int2 float8 numeric] {int8} {cmp} {T}
bool {float4} {cmp} {float8}
bool {date} {cmp} {timestamp}
bool {bpchar} {cmp} {text}
bool [text bpchar] {T} COLLATE "C" {cmp} {T}
bool [text bpchar] {T} {not} LIKE {pattern}
bool! {text} LIKE {text}
bool {bool} IS {not} {truth}
T! [int2 int4 int8 float4 float8] {T} {ring} {T}
T! [int2 int4 int8 float4 float8] {T} / {T}
T! [int2 int4 int8 numeric] {T} % {T}
T! [int2 int4 int8] - {T}
T! [int2 int4 int8] abs({T})
T! [int4 int8 float8] {T} {ring} {int2}
T [float4 float8 numeric] - {T}
T [float4 float8 numeric] abs({T})
T [int4 int8 numeric] {T} % {small}
T [int4 int8] {T} / {small}
int4 {int2}::int4 {ring} {int2}
int8 {int4}::int8 {ring} {int4}
numeric {numeric} {ring} {numeric}
numeric {numeric} * (1 - {numeric})
float8! {float4} {ring} {float8}
int2! [int4 int8 float4 float8] {T}::int2
int4! [int8 float4 float8] {T}::int4
int8! [float4 float8] {T}::int8
int8 [int2 int4] {T}::int8
float4 [int4 int8] {T}::float4
float4! {float8}::float4
float8 [int4 int8 float4] {T}::float8
numeric [int2 int4 int8] {T}::numeric
date! {date} {sum} {int4}
int4! {date} - {date}
"""

RARE = """
T [*] {extreme}({T}, {T}, {=T})
T [float8 numeric] {rounding}({T})
numeric round({numeric}, {place})
numeric {numeric} / {small}
numeric! {numeric} / {numeric}
numeric! {numeric}::numeric(9,1)
numeric [float4 float8 money] {T}::numeric
T! [int2 int4 int8 float4 float8] {numeric}::T
int4 {bool}::int4
bool {int4}::bool
int4! {text}::int4
text [int4 numeric bpchar bool mood uuid] {T}::text
bpchar {text}::char(3)
bool [date timestamp] {T} {cmp} {timestamptz}
T! [timestamp timestamptz] {date}::T
date! [timestamp timestamptz] {T}::date
timestamptz! {timestamp}::timestamptz
timestamp! {timestamptz}::timestamp
timestamptz! {timestamp} AT TIME ZONE {zone}
timestamp! {timestamptz} AT TIME ZONE {zone}
time {timestamp}::time
T! [timestamp timestamptz interval] {T} {sum} {interval}
timestamp! {date} {sum} {interval}
time! {time} {sum} {interval}
interval! [timestamp timestamptz time] {T} - {T}
interval! {interval} * {small}
numeric [date timestamp timestamptz] extract({field} FROM {T})
numeric [time timestamp timestamptz interval] extract({clock} FROM {T})
float8 [timestamp timestamptz] date_part('{field}', {T})
T! [timestamp timestamptz] date_trunc({unit}, {T})
timestamptz! date_trunc({unit}, {timestamptz}, {zone})
bool [text bpchar] {T} {not} ILIKE {pattern}
bool [text bpchar] {T} ~ {regex}
bool {text} ~* {regex}
bool {text} !~ {regex}
bool {text} SIMILAR TO '(ab|b)%[0-3]'
bool! {caseless} LIKE {pattern}
bool starts_with({text}, {text})
int4 [text bpchar bytea] length({T})
int4 [text bpchar bytea] octet_length({T})
int4 [text bytea] position({T} IN {T})
T [text bytea] substring({T} FROM {place} FOR {small})
text substring({text} FROM {place})
text! substring({text} FROM {int4} FOR {int4})
text left({text}, {place})
text lower({text})
text upper({text})
T [text bytea] {T} || {T}
money! {money} {sum} {money}
bool {inet} {subnet} {inet}
bool {int4} {cmp} {any} ({ints}::int4[])
bool {text} {cmp} {any} ({texts}::text[])
bool [ints texts] {T} {contains} {T}
int4 {ints}[{place}]
text {texts}[{place}]
int4 [ints texts] cardinality({T})
jsonb {jsonb} -> {key}
jsonb {jsonb} -> {place}
text {jsonb} ->> {key}
text {jsonb} ->> {place}
bool {jsonb} ? {key}
bool {jsonb} @> {jsonb}
bool {jsonb} @> '{"a": 1}'
int4! ({jsonb} ->> 'a')::int4
"""

HOLE = re.compile(r"\{(=?)(\w+)\}")
KIND_SETS = {
    "*": list(TYPES_OF_KIND),
    "scalar": [kind for kind in TYPES_OF_KIND if kind not in ("ints", "texts")],
}


@dataclass(frozen=True)
class Form:
    kind: str
    sql: str
    can_fail: bool
    common: bool
    needs: frozenset[str]  # the kinds of its operands


def parse(table: str, common: bool) -> list[Form]:
    forms = []
    for line in table.strip().splitlines():
        match = re.fullmatch(r"(\w+)(!?) (?:\[([\w* ]+)\] )?(.*)", line)
        assert match, line
        result, mark, kinds, template = match.groups("T")
        for kind in KIND_SETS.get(kinds, kinds.split()):
            sql = re.sub(r"\bT\b", kind, template)
            needs = {name for sign, name in HOLE.findall(sql) if name in TYPES_OF_KIND and not sign}
            result_kind = kind if result == "T" else result
            forms.append(Form(result_kind, sql, bool(mark), common, frozenset(needs)))
    return forms


FORMS = parse(COMMON, common=True) + parse(RARE, common=False)
