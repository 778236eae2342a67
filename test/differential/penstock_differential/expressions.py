"""Draws typed expressions over some tables."""

import re
from collections.abc import Mapping
from functools import lru_cache
from random import Random

from .forms import FORMS, HOLE, WORDS, Form
from .schema import Table
from .values import COMMON_KINDS, TYPES_OF_KIND

# A constant between these marks becomes a parameter if the query is prepared.
PARAMETER = re.compile("«(.*?)»", re.DOTALL)


def without_parameters(sql: str) -> str:
    return PARAMETER.sub(r"\1", sql)


def with_opaque_parameters(sql: str) -> str:
    """As in a generic plan, where no parameter's value can fold the expression away."""
    return PARAMETER.sub(r"(SELECT \1)", sql)


@lru_cache(maxsize=1024)
def usable_forms(kind: str, kinds: frozenset[str], plain: bool, may_fail: bool) -> list[Form]:
    """Forms with a column to work on. Those that can fail are listed more often."""
    return [
        form
        for form in FORMS
        if form.kind == kind
        and (form.common or not plain)
        and (may_fail or not form.can_fail)
        and form.needs & kinds
        and ("caseless" in kinds or "caseless" not in form.needs)
        for _ in range(1 + 3 * form.can_fail + 2 * (not form.common))
    ]


class Expressions:
    """A plain generator keeps to the commonest types and operators, which are surely offloaded."""

    def __init__(self, random: Random, tables: Mapping[str, Table], plain: bool) -> None:
        self.random = random
        self.plain = plain
        self.columns: dict[str, list[str]] = {}
        for alias, table in tables.items():
            self.columns.setdefault("int4", []).append(f"{alias}.id")
            for column in table.columns:
                if column.type.kind in COMMON_KINDS or not plain:
                    self.columns.setdefault(column.type.kind, []).append(f"{alias}.{column.name}")
        self.kinds = frozenset(self.columns)

    def kind(self, among: tuple[str, ...] | None = None) -> str:
        return self.random.choice([kind for kind in self.columns if not among or kind in among])

    def constant(self, kind: str) -> str:
        type_ = self.random.choice(TYPES_OF_KIND[kind])
        chance = self.random.random()
        value = f"NULL::{type_.declaration}" if chance < 0.03 else type_.constant(self.random)
        if chance > 0.96:
            return f"(SELECT {value})"
        return f"(«{value}»)" if self.random.random() < 0.5 else f"({value})"

    def condition(self, may_fail: bool = False) -> str:
        if self.random.random() < 0.3:
            left, right = self.condition(may_fail), self.draw("bool", 1, may_fail)
            shape = self.random.choice(("{} OR {}", "{1} OR {0}", "NOT ({} AND {})", "{} = {}"))
            return f"({shape.format(left, right)})"
        return self.draw("bool", self.random.choice((1, 1, 2, 2, 3)) + may_fail, may_fail)

    def scalar(self, kind: str, may_fail: bool = False) -> str:
        return self.draw(kind, self.random.choice((0, 0, 0, 1, 1, 2)) + may_fail, may_fail)

    def draw(self, kind: str, depth: int, may_fail: bool) -> str:
        forms = usable_forms(kind, self.kinds, self.plain, may_fail)
        if depth > 0 and forms:
            return self.fill(self.random.choice(forms), depth, may_fail)
        if kind in self.columns:
            return f"({self.random.choice(self.columns[kind])})"
        return self.constant(kind)

    def fill(self, form: Form, depth: int, may_fail: bool) -> str:
        random = self.random
        operands: list[str] = []

        def fill_hole(hole: re.Match[str]) -> str:
            sign, name = hole.groups()
            if name in WORDS:
                return random.choice(WORDS[name])
            if name == "list":
                length = random.choice((1, 2, 3, 3, 5, 12, 40))
                return ", ".join(self.constant(operands[-1]) for _ in range(length))
            operands.append(name)
            if sign or (len(operands) > 1 and random.random() < 0.3):
                return self.constant(name)
            return self.draw(name, depth - 1 if random.random() < 0.75 else 0, may_fail)

        return f"({HOLE.sub(fill_hole, form.sql)})"
