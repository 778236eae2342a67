"""Draws tables, and writes the SQL that makes and changes them."""

from dataclasses import dataclass
from random import Random

from .values import COMMON_KINDS, COMMON_TYPES, RARE_KINDS, TYPES_OF_KIND, Type

PAGE_STATES = {
    "clean": ("VACUUM (FREEZE, ANALYZE) {t}", "CHECKPOINT"),
    "dirty": ("VACUUM ANALYZE {t}",),
    "unvacuumed": (),
    "holes": ("DELETE FROM {t} WHERE id % 3 = 0 OR id % 400 > 250", "VACUUM {t}", "CHECKPOINT"),
    "redirects": ("UPDATE {t} SET id = id WHERE id % 4 = 0", "VACUUM ANALYZE {t}", "CHECKPOINT"),
    "dead tuples": (
        "VACUUM ANALYZE {t}",
        "DELETE FROM {t} WHERE id % 97 = 0",
        "UPDATE {t} SET id = id WHERE id % 500 < 30",
        "BEGIN; DELETE FROM {t} WHERE id % 301 = 1; ROLLBACK",
        "CHECKPOINT",
    ),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    collation: str
    salt: int
    # Percentages of the rows. The rest are spread evenly over `spread` ordinary values.
    nulls: int
    edges: int
    skew: int
    spread: int
    # Set if the column is added after most of the rows.
    late_default: str | None

    @property
    def definition(self) -> str:
        return f"{self.name} {self.type.declaration}{self.collation}"

    @property
    def commonest_share(self) -> float:
        """About the largest share of the rows that have the same value."""
        if self.late_default or self.type.kind in ("bool", "mood"):
            return 1
        return self.skew / 100 + self.edges / 300 + 1 / min(self.spread, 60)

    def value(self, version: int = 0) -> str:
        """SQL for this column's value in the row numbered id."""

        def below(limit: int, stream: int) -> str:
            return f"abs(hashint4extended(id, {self.salt + version + stream}) % {limit})::int"

        number = below(self.spread, 1)
        if self.skew:
            number = f"({number} * ({below(100, 2)} >= {self.skew})::int)"
        cases = f"WHEN {below(100, 0)} < {self.nulls} THEN NULL " if self.nulls else ""
        if self.edges:
            edges = self.type.edges
            cases += (
                f"WHEN {below(100, 3)} < {self.edges} THEN (ARRAY[{', '.join(edges)}])"
                f"[1 + {below(len(edges), 4)}]::{self.type.declaration} "
            )
        ordinary = self.type.value(number)
        return f"CASE {cases}ELSE {ordinary} END" if cases else ordinary


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    rows: int
    layout: str  # plain, range, hash or inherited
    persistence: str
    fillfactor: int
    brin: bool
    state: str

    def insert(self, first: int, last: int, target: str = "", early: bool = False) -> str:
        columns = [column for column in self.columns if not (early and column.late_default)]
        names = ", ".join(["id", *(column.name for column in columns)])
        values = ",\n  ".join(["id", *(column.value() for column in columns)])
        return (
            f"INSERT INTO {target or self.name} ({names})\nSELECT {values}\n"
            f"FROM generate_series({first}, {last}) id"
        )

    def create(self) -> list[str]:
        late = [column for column in self.columns if column.late_default]
        early_rows = self.rows * 3 // 4 if late else self.rows
        statements = self.create_relations()
        if self.layout == "inherited":
            third = early_rows // 3
            statements += [
                self.insert(1, third, early=True),
                self.insert(third + 1, 2 * third, f"{self.name}_0", early=True),
                self.insert(2 * third + 1, early_rows, f"{self.name}_1", early=True),
            ]
        else:
            statements.append(self.insert(1, early_rows, early=True))
        for column in late:
            statements.append(
                f"ALTER TABLE {self.name} ADD {column.definition} DEFAULT {column.late_default}"
            )
        if late:
            statements.append(self.insert(early_rows + 1, self.rows))
        if self.brin:
            keys = ["id"] + [c.name for c in self.columns if c.type.kind in ("date", "numeric")]
            statements.append(
                f"CREATE INDEX ON {self.name} USING brin ({', '.join(keys)}) "
                "WITH (pages_per_range = 2)"
            )
        return statements + [step.format(t=self.name) for step in PAGE_STATES[self.state]]

    def create_relations(self) -> list[str]:
        """Each child has the columns in an order of its own."""
        definitions = ["id int4", *(c.definition for c in self.columns if not c.late_default)]
        storage = f"WITH (fillfactor = {self.fillfactor})"

        def relation(name: str, order: list[str], options: str) -> list[str]:
            with_filler = [*order[:2], "filler text DEFAULT 'dropped'", *order[2:]]
            return [f"CREATE {self.persistence}TABLE {name} ({', '.join(with_filler)}) {options}"]

        third = self.rows // 3
        links = {
            "plain": [],
            "inherited": [f"ALTER TABLE {{}} INHERIT {self.name}"] * 2,
            "hash": [f"FOR VALUES WITH (MODULUS 2, REMAINDER {i})" for i in range(2)],
            "range": [
                f"FOR VALUES FROM (MINVALUE) TO ({third})",
                f"FOR VALUES FROM ({third}) TO ({2 * third + 1})",
                "DEFAULT",
            ],
        }[self.layout]
        partitioned = self.layout in ("hash", "range")
        statements = relation(
            self.name, definitions, f"PARTITION BY {self.layout} (id)" if partitioned else storage
        )
        for i, link in enumerate(links):
            child = f"{self.name}_{i}"
            order = definitions[i:] + definitions[:i]
            statements += relation(child, order if i else order[::-1], storage)
            attach = f"ALTER TABLE {self.name} ATTACH PARTITION {child} {link}"
            statements.append(attach if partitioned else link.format(child))
        return statements

    def script(self) -> list[str]:
        """The filler is dropped once there are rows that hold a value for it."""
        statements = self.create()
        loaded = next(i for i, sql in enumerate(statements) if sql.startswith("INSERT")) + 1
        owners = [self.name]
        if self.layout == "inherited":
            owners += [f"{self.name}_0", f"{self.name}_1"]
        statements[loaded:loaded] = [f"ALTER TABLE {owner} DROP filler" for owner in owners]
        return statements


def draw_column(random: Random, name: str, kind: str, collation: str) -> Column:
    types = TYPES_OF_KIND[kind]
    type_ = random.choice(types + [type_ for type_ in types if type_ in COMMON_TYPES])
    late = random.random() < 0.08
    return Column(
        name=name,
        type=type_,
        collation=collation if kind in ("text", "bpchar") and random.random() < 0.6 else "",
        salt=random.randrange(10**6),
        nulls=random.choice((0, 0, 0, 3, 10, 10, 50, 100 if random.random() < 0.2 else 0)),
        edges=random.choice((0, 0, 1, 10, 30, 60)),
        skew=random.choice((0, 0, 0, 0, 30, 90)),
        spread=random.choice((3, 20, 20, 60, 60, 500, 5000)),
        late_default=random.choice((type_.value("7"), type_.edges[0], "NULL")) if late else None,
    )


def draw_tables(random: Random, collations: list[str], largest: int) -> list[Table]:
    """A large table and three smaller ones, of the same kinds of column so that they join.

    Their columns have the default collation or one other: two others would conflict.
    """
    rare = [kind for kind in RARE_KINDS if kind != "caseless" or "und-x-icu" in collations]
    kinds = ["int4", "numeric", "text", *random.sample(COMMON_KINDS, 6), *random.sample(rare, 3)]
    collation = random.choice(collations)
    sizes = (
        random.choice((largest // 8, largest // 2, largest)),
        random.choice((100, 300)),
        random.choice((20, 60)),
        random.choice((0, 1, 5, 40)),
    )
    tables = []
    for number, rows in enumerate(sizes):
        chosen = random.sample(kinds, len(kinds))
        layout = random.choice(("plain",) * 6 + ("range", "hash", "inherited"))
        persistence = random.choice(("",) * 10 + ("UNLOGGED ", "TEMPORARY "))
        columns = tuple(
            draw_column(random, f"{kind}_{i}", kind, f' COLLATE "{collation}"')
            for i, kind in enumerate(chosen)
        )
        tables.append(
            Table(
                name=f"t{number}",
                columns=columns,
                rows=rows,
                layout=layout,
                persistence=persistence if layout == "plain" else "",
                fillfactor=random.choice((100, 100, 60, 20)),
                brin=random.random() < 0.2,
                state=random.choice(["clean"] * 4 + list(PAGE_STATES)),
            )
        )
    return tables


def draw_change(random: Random, table: Table) -> list[str]:
    """Statements that leave the table's columns with the same names and kinds."""
    name, column = table.name, random.choice(table.columns)
    value = column.value(version=random.randrange(1, 1000))
    low = random.randrange(table.rows + 1)
    rows = random.choice((f"id = {low}", f"id BETWEEN {low} AND {low + 40}", "id % 11 = 3"))
    alter = f"ALTER TABLE {name} ALTER {column.name}"
    changes = [
        [f"UPDATE {name} SET {column.name} = {value} WHERE {rows}"],
        [f"UPDATE {name} SET {column.name} = {value} WHERE {rows}"],
        [f"DELETE FROM {name} WHERE {rows}"],
        [f"DELETE FROM {name} WHERE id > {low}", table.insert(low + 1, table.rows)],
        [f"TRUNCATE {name}", table.insert(low // 4 + 1, table.rows)],
        [f"{alter} TYPE {column.type.declaration}{column.collation} USING {value}"],
    ]
    if table.layout != "inherited":
        default = column.type.value(str(random.randrange(20)))
        changes.append(
            [f"ALTER TABLE {name} DROP {column.name}, ADD {column.definition} DEFAULT {default}"]
        )
    if column.type.declaration in ("int4", "text"):
        # These rewrite nothing, and the first gives the same bytes another meaning.
        other = "oid" if column.type.kind == "int4" else "varchar"
        back = column.type.declaration + column.collation
        changes.append([f"{alter} TYPE {other}", f"{alter} TYPE {back}"])
    return random.choice(changes)


def draw_upkeep(random: Random, table: Table) -> list[str]:
    vacuum = f"VACUUM {random.choice(('', '', 'FREEZE ', 'ANALYZE ', 'FULL '))}{table.name}"
    return random.choice(([], ["CHECKPOINT"], [vacuum], *[[vacuum, "CHECKPOINT"]] * 4))
