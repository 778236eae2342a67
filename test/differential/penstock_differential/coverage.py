"""How much of each family must be offloaded for its agreement with stock to mean anything."""

import re
from collections import Counter

from .judge import OTHER_ORDER, SAME_ERROR, SAME_ROWS

FEATURES = {
    "filter": re.compile('"Device Filter"'),
    "aggregate": re.compile('"PenstockAgg"'),
    "join": re.compile('"Device Joins"'),
    "top-N": re.compile('"Device Top-N"'),
    "cached": re.compile('"Blocks Cached": [1-9]'),
}

# The least percentage of a family's queries whose plans must show each feature.
MINIMUMS: dict[str, dict[str, int]] = {
    "filters": {"filter": 60},
    "aggregates": {"filter": 35, "aggregate": 45},
    "joins": {"filter": 50, "aggregate": 20, "join": 55},
    "top-n": {"filter": 35, "top-N": 35},
    "budgets": {"filter": 35, "aggregate": 20, "join": 10, "top-N": 5},
    "cache": {"filter": 35, "cached": 15},
}

# Fewer queries than this can miss a minimum by chance.
SMALLEST_SAMPLE = 300


def features_of(plan: str) -> list[str]:
    return [name for name, pattern in FEATURES.items() if pattern.search(plan)]


def shortfalls(family: str, counts: Counter[str]) -> list[str]:
    total = counts["queries"]
    return [
        f"only {counts[name]} of {total} queries had a device {name}; the minimum is {least}%"
        for name, least in MINIMUMS[family].items()
        if total >= SMALLEST_SAMPLE and 100 * counts[name] < least * total
    ]


def summary(counts: Counter[str]) -> str:
    outcomes = ", ".join(f"{counts[name]} {name}" for name in (SAME_ROWS, SAME_ERROR, OTHER_ORDER))
    features = ", ".join(f"{counts[name]} {name}" for name in FEATURES)
    return f"{counts['queries']} queries: {outcomes}; offloaded: {features}"
