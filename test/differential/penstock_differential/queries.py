"""Draws queries, each with what the judge needs to know about it.

At most one expression of a query can raise an error. That is what lets errors be compared strictly.
"""

from dataclasses import dataclass, field
from itertools import product
from random import Random

from .expressions import Expressions
from .schema import Column, Table

NUMBERS = ("int2", "int4", "int8", "numeric")
WITHOUT_MIN_AND_MAX = ("bool", "uuid", "bytea", "jsonb")
SPREADS = ("variance", "var_pop", "var_samp", "stddev", "stddev_pop", "stddev_samp")
MOST_JOINED_ROWS = 6000


@dataclass(frozen=True)
class Output:
    sql: str
    # If set, the result is any one of the equal values of this expression, among the rows that pass
    # `only_where`.
    stands_for: str | None = None
    only_where: str = "true"
    rounded: bool = False


@dataclass(frozen=True)
class Hazard:
    """The expression that can fail."""

    sql: str
    place: str  # "filter", "output", or "plan" if the plan decides which rows reach it
    aliases: tuple[str, ...]
    source: str  # every row on which some plan could evaluate it


@dataclass
class Query:
    tables: dict[str, Table]
    source: str
    clauses: list[str] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    distinct: bool = False
    tail: str = ""
    order: str = "none"  # or "sorted", or "physical" unless the plan is parallel
    limited: bool = False
    hazard: Hazard | None = None

    @property
    def rows(self) -> str:
        return f"FROM {self.source}\nWHERE {' AND '.join(self.clauses) or 'true'}"

    @property
    def sql(self) -> str:
        outputs = ", ".join(output.sql for output in self.outputs)
        return f"SELECT {'DISTINCT ' * self.distinct}{outputs}\n{self.rows}{self.tail}"


class Drawer:
    """Draws one query: first its rows, by scan() and join(), and then its result."""

    def __init__(self, random: Random, tables: list[Table]) -> None:
        self.random = random
        self.tables = tables
        self.plain = random.random() < 0.6
        self.hazard_wanted = random.random() < 0.4
        first = tables[0] if random.random() < 0.7 else random.choice(tables)
        self.query = Query({"a": first}, f"{first.name} a")
        self.visible = {"a": first}
        self.expressions = self.over(self.visible)
        self.estimate = float(first.rows)

    def over(self, tables: dict[str, Table]) -> Expressions:
        return Expressions(self.random, tables, self.plain)

    def take_hazard(self, chance: float) -> bool:
        taken = self.hazard_wanted and self.random.random() < chance
        self.hazard_wanted &= not taken
        return taken

    def scalar(self, kind: str, chance: float, place: str = "output") -> str:
        may_fail = self.take_hazard(chance)
        sql = self.expressions.scalar(kind, may_fail)
        if may_fail:
            self.query.hazard = Hazard(sql, place, tuple(self.visible), self.query.source)
        return sql

    def scan(self, counts: tuple[int, ...], hazard_chance: float) -> None:
        for _ in range(self.random.choice(counts)):
            may_fail = self.take_hazard(hazard_chance)
            clause = self.expressions.condition(may_fail)
            self.query.clauses.append(clause)
            if may_fail:
                self.query.hazard = Hazard(clause, "filter", ("a",), self.query.source)
        if self.random.random() < 0.15:
            bound = self.random.randrange(self.query.tables["a"].rows + 1)
            self.query.clauses.append(f"a.id {self.random.choice('<>')} «{bound}»")

    def join_keys(self, alias: str, table: Table) -> list[str]:
        """Equalities, as many as it takes to keep the result small."""
        random = self.random
        keys: list[str] = []
        rows = self.estimate * table.rows
        while not keys or rows > MOST_JOINED_ROWS or (len(keys) < 3 and random.random() < 0.15):
            outer_alias = random.choice(list(self.visible))
            inner = random.choice(self.key_columns(table))
            outers = [
                column
                for column in self.key_columns(self.visible[outer_alias])
                if column.type.kind == inner.type.kind
                or {column.type.kind, inner.type.kind} <= set(NUMBERS)
            ]
            if not outers or len(keys) > 1 or random.random() < 0.25:
                modulus = max(table.rows + random.choice((0, 9)), 1)
                keys.append(f"{outer_alias}.id % {modulus} + 1 = {alias}.id")
                rows = min(rows, self.estimate)
                break
            outer = random.choice(outers)
            keys.append(f"{outer_alias}.{outer.name} = {alias}.{inner.name}")
            rows *= min(outer.commonest_share, inner.commonest_share, 1)
        self.estimate = max(self.estimate, rows)
        return keys

    def key_columns(self, table: Table) -> list[Column]:
        kinds = self.over({"a": table}).kinds
        return [column for column in table.columns if column.type.kind in kinds]

    def join(self, alias: str) -> None:
        random, query = self.random, self.query
        table = self.tables[random.choice((0, 1, 1, 1, 2, 2, 2, 3))]
        query.tables[alias] = table
        rows = f"(TABLE {table.name} OFFSET 0)" if random.random() < 0.1 else table.name
        relation = f"{rows} {alias}"
        conditions = self.join_keys(alias, table)
        if random.random() < 0.3:
            conditions.append(self.over({alias: table}).condition())
        if random.random() < 0.3:
            both = {**self.visible, alias: table}
            may_fail = self.take_hazard(0.5)
            extra = self.over(both).condition(may_fail)
            if may_fail:
                pairs = f"{query.source} CROSS JOIN {relation}"
                query.hazard = Hazard(extra, "plan", tuple(both), pairs)
            conditions.append(extra)
        on = " AND ".join(conditions)
        kind = random.choice(("JOIN",) * 4 + ("LEFT JOIN", "LEFT JOIN", "EXISTS", "NOT EXISTS"))
        if "EXISTS" in kind:
            query.clauses.append(f"{kind} (SELECT FROM {relation} WHERE {on})")
            return
        query.source += f"\n{kind} {relation} ON {on}"
        self.visible[alias] = table
        self.expressions = self.over(self.visible)
        if random.random() < 0.15:
            query.clauses.append(
                random.choice((f"{alias}.id IS NULL", self.expressions.condition()))
            )

    def joins(self, most: int) -> None:
        self.scan((0, 0, 1, 1, 2), hazard_chance=0.2)
        for alias in "bcd"[: min(self.random.choice((1, 1, 1, 2, 2, 3)), most)]:
            self.join(alias)

    def projection(self) -> Query:
        random, query = self.random, self.query
        query.outputs = [Output(f"{alias}.id") for alias in self.visible]
        for _ in range(random.choice((0, 1, 2, 4))):
            query.outputs.append(Output(self.scalar(self.expressions.kind(), 0.7)))
        if random.random() < 0.06:
            query.outputs.append(Output(random.choice(("a.ctid", "a.tableoid", "a"))))
        if len(query.tables) == 1:
            query.order = "physical"
            if random.random() < 0.1:
                query.tail, query.limited = f"\nLIMIT {random.choice((1, 10, 300))}", True
        return query

    def float_aggregate(self) -> Output | None:
        """Association must not decide whether these overflow, nor cancel their leading digits."""
        alias = self.random.choice(list(self.visible))
        kinds = ("float4", "float8", "interval", "money")
        columns = [c for c in self.key_columns(self.visible[alias]) if c.type.kind in kinds]
        if not columns:
            return None
        column = self.random.choice(columns)
        kind, name = column.type.kind, f"{alias}.{column.name}"
        if column.edges and not column.type.sums_exactly:
            if kind != "float8" or not self.take_hazard(1):
                return None
            self.query.hazard = Hazard(name, "output", tuple(self.visible), self.query.source)
            finite = f"abs({name}) < 'Infinity'"
            return Output(f"sum(abs({name})) FILTER (WHERE {finite})", rounded=True)
        if kind.startswith("float") and self.random.random() < 0.5:
            function = self.random.choice((*SPREADS, "sum", "avg"))
            return Output(f"{function}({name} * 0.1::float8)", rounded=True)
        return Output(f"{'sum' if kind == 'money' else self.random.choice(('sum', 'avg'))}({name})")

    def aggregate(self) -> Output:
        random, expressions = self.random, self.expressions
        only_where = expressions.condition() if random.random() < 0.15 else "true"
        suffix = "" if only_where == "true" else f" FILTER (WHERE {only_where})"
        function = random.choice(
            ("count(*)", "count", "sum", "sum", "avg", "min", "max", "bool", "spread", "float")
        )
        if function == "float" and (output := self.float_aggregate()):
            return output
        if function in ("count(*)", "float"):
            return Output(f"count(*){suffix}")
        if function in ("min", "max"):
            kinds = tuple(kind for kind in expressions.columns if kind not in WITHOUT_MIN_AND_MAX)
            argument = self.scalar(expressions.kind(kinds), 0.5)
            return Output(f"{function}({argument}){suffix}", argument, only_where)
        if function == "count":
            argument = "DISTINCT " * (random.random() < 0.4) + self.scalar(expressions.kind(), 0.5)
        elif function == "bool":
            function, argument = random.choice(("bool_and", "bool_or")), self.scalar("bool", 0.5)
        else:
            function = random.choice(SPREADS) if function == "spread" else function
            argument = self.scalar(expressions.kind(NUMBERS), 0.5)
        return Output(f"{function}({argument}){suffix}")

    def lookalikes(self) -> list[Output]:
        """Aggregates that differ in one detail, and so tempt the engine to share their work."""
        random = self.random
        functions = ("sum", "sum", "avg", "min", "max", "count", "var_pop")
        forms = ("", "", "::int8", " * 1.0", " * 1.00", " % 7")
        filters = ("", "", "", " FILTER (WHERE a.id % 2 = 0)")
        details = [random.sample(choices, 1) for choices in (functions, forms, filters)]
        varied = random.randrange(3)
        details[varied].append(random.choice((functions, forms, filters)[varied]))
        return [
            Output(f"{function}({alias}.id{form}){only}")
            for alias, function, form, only in product(self.visible, *details)
        ]

    def keys(self, count: int) -> list[Output]:
        keys = [self.scalar(self.expressions.kind(), 0.3) for _ in range(count)]
        return [Output(key, stands_for=key) for key in keys]

    def aggregation(self, many_groups: bool = False) -> Query:
        random, query = self.random, self.query
        query.outputs = self.keys(random.choice((0, 0, 1, 1, 1, 2, 3)))
        if many_groups:
            query.outputs.append(Output(f"a.id / {random.choice((1, 2, 5))}"))
        if query.outputs and random.random() < 0.15:
            query.distinct = True
            return query
        if query.outputs:
            query.tail = f"\nGROUP BY {', '.join(str(i + 1) for i in range(len(query.outputs)))}"
        if random.random() < 0.2 * len(self.visible):
            query.outputs += self.lookalikes()
        query.outputs += [self.aggregate() for _ in range(random.choice((1, 1, 2, 3, 5)))]
        if random.random() < 0.15:
            total = random.choice(("count(*)", "sum(a.id)", "min(a.id)"))
            query.tail += f"\nHAVING {total} {random.choice('<>')} «{random.choice((2, 10, 200))}»"
        return query

    def best_groups(self) -> Query:
        """The keys are not returned, so it does not matter which of two equal groups wins."""
        random, query = self.random, self.query
        keys = [key.sql for key in self.keys(random.choice((1, 1, 2)))]
        total = random.choice(("count(*)", "sum(a.id)", "sum(a.id % 7)"))
        query.outputs = [Output(total)]
        if random.random() < 0.5:
            query.outputs.append(Output(f"({keys[0]}) IS NULL"))
        query.tail = f"\nGROUP BY {', '.join(keys)}"
        if random.random() < 0.5:
            comparison = random.choice(("<", "<=", "=", ">=", ">"))
            query.tail += f"\nHAVING {total} {comparison} «{random.choice((1, 2, 10, 200))}»"
        else:
            order = f"1{random.choice(('', ' DESC'))}{', 2' * (len(query.outputs) - 1)}"
            query.tail += f"\nORDER BY {order} LIMIT «{random.choice((1, 3, 10))}»"
            query.order, query.limited = "sorted", True
        return query

    def top(self) -> Query:
        """Either ids break the ties, or only the keys are returned."""
        random, query = self.random, self.query
        query.outputs = self.keys(random.choice((1, 1, 2, 3)))
        unique = random.random() < 0.7
        if unique:
            query.outputs = [Output(key.sql) for key in query.outputs]
            query.outputs += [Output(f"{alias}.id") for alias in self.visible]
        directions = ("", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")
        order = [f"{i + 1}{random.choice(directions)}" for i in range(len(query.outputs))]
        if unique:
            query.outputs.append(Output(self.scalar(self.expressions.kind(), 0.3, "plan")))
        count = random.choice((0, 1, 1, 3, 10, 10, 100, 1000))
        offset = random.choice(("", "", "", " OFFSET 1", " OFFSET «25»"))
        limit = (
            f"FETCH FIRST {count} ROWS WITH TIES" if random.random() < 0.1 else f"LIMIT «{count}»"
        )
        query.tail = f"\nORDER BY {', '.join(order)}{offset} {limit}"
        query.order, query.limited = "sorted", True
        return query


def draw_query(random: Random, tables: list[Table], family: str) -> Query:
    drawer = Drawer(random, tables)
    shape = family
    if family in ("budgets", "cache"):
        shape = random.choice(("aggregates", "aggregates", "joins", "top-n", "filters"))
    if shape == "joins" or (shape == "top-n" and random.random() < 0.2):
        # The cache family's changes can make a key far more common than its table expects.
        drawer.joins(most=1 if family == "cache" else 3)
    elif shape == "filters":
        drawer.scan((1, 1, 1, 2, 2, 3), hazard_chance=0.7)
    else:
        drawer.scan((0, 0, 1, 1, 2), hazard_chance=0.3)
    if shape == "top-n":
        return drawer.top()
    if shape == "aggregates" and random.random() < 0.15:
        return drawer.best_groups()
    if shape == "aggregates" or (shape == "joins" and random.random() < 0.6):
        return drawer.aggregation(
            many_groups=random.random() < (0.6 if family == "budgets" else 0.1)
        )
    return drawer.projection()
