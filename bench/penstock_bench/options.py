"""The command line. It needs only the standard library, so bench/run can check it first."""

import argparse
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from .paths import ALL_PATHS
from .queries import GROUPS, MUST_OFFLOAD, QUERIES, Query

SMALLEST_SCALE = 0.01


@dataclass(frozen=True)
class Options:
    scale: float
    queries: list[Query]
    must_offload: set[str]
    paths: list[str] | None
    repeats: int
    disk_repeats: int
    clients: int
    budget: float
    timeout: float
    require_fused: bool
    answers: Path | None
    json: Path | None
    chart: Path | None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"run: error: {message}; see bench/run --help\n")


def _list_of(known: list[str], described: str) -> Callable[[str], list[str]]:
    def parse_list(text: str) -> list[str]:
        names = text.lower().replace(",", " ").split() or [text]
        for name in names:
            if name not in [*known, "all"]:
                raise argparse.ArgumentTypeError(f'"{name}" is not one of {described}')
        return known if "all" in names else list(dict.fromkeys(names))

    return parse_list


def _expand(names: list[str]) -> list[str]:
    return list(dict.fromkeys(query for name in names for query in GROUPS.get(name, [name])))


def _seconds(text: str) -> float:
    units = {None: 1, "ms": 0.001, "s": 1, "m": 60, "min": 60}
    match = re.fullmatch(r"(\d*\.?\d+) *(ms|s|m|min)?", text.strip().lower())
    seconds = float(match[1]) * units[match[2]] if match else 0
    if not 0.001 <= seconds <= 86400:
        raise argparse.ArgumentTypeError(f'"{text}" is not a time from 1ms to a day, such as 30s')
    return seconds


def _answers(text: str) -> Path:
    for query in GROUPS["tpch"]:
        if not Path(text, f"{query}.out").is_file():
            raise argparse.ArgumentTypeError(f'"{text}" is not a folder with {query}.out in it')
    return Path(text)


def _scale(text: str) -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not SMALLEST_SCALE <= scale < math.inf:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number from {SMALLEST_SCALE} up')
    return scale


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a positive whole number')
    return int(text)


def _count_or_zero(text: str) -> int:
    return 0 if text == "0" else _count(text)


def _new_file(text: str) -> Path:
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f'"{text}" is not a file in an existing directory')
    return path


def _parser() -> _Parser:
    parser = _Parser(usage=argparse.SUPPRESS, allow_abbrev=False)
    add = parser.add_argument
    queries = ", ".join(
        [*GROUPS, "q1 to q22", "ssb1.1 to ssb4.3"]
        + [name for name in QUERIES if name not in GROUPS["tpch"] + GROUPS["ssb"]]
    )
    paths = ", ".join(ALL_PATHS)
    add("--scale", type=_scale, default=1.0, help="about 1 GB of lineitem each (1)")
    add(
        "--queries",
        type=_list_of([*GROUPS, *QUERIES], queries),
        default=["scans"],
        metavar="LIST",
        help=f"all, or some of {queries} (scans)",
    )
    add(
        "--paths",
        type=_list_of(ALL_PATHS, paths),
        metavar="LIST",
        help=f"all, or some of {paths} (each device; the best one also direct and cached)",
    )
    add("--repeats", type=_count_or_zero, default=5, metavar="N", help="most further runs (5)")
    add("--budget", type=_seconds, default=1, metavar="TIME", help="stop repeating after this (1s)")
    add("--disk-repeats", type=_count, default=1, metavar="N", help="runs of a direct path (1)")
    add("--clients", type=_count, default=1, metavar="N", help="also time N clients at once (1)")
    add("--timeout", type=_seconds, metavar="TIME", help="fail a longer run (60s, and 6s a scale)")
    add("--no-indexes", action="store_true", help="hide TPC-H's indexes from every query")
    add("--require-fused", action="store_true", help="fail if SSB or a core TPC-H query is unfused")
    add("--answers", type=_answers, metavar="DIR", help="dbgen/answers of TPC-H's tool kit")
    add("--json", type=_new_file, metavar="FILE", help="also write every run and plan to FILE")
    add("--chart", type=_new_file, metavar="FILE", help="also draw the ratios, as SVG, in FILE")
    return parser


def parse() -> Options:
    parser = _parser()
    given = parser.parse_args()
    if given.answers and given.scale != 1:
        parser.error("the published answers are for --scale 1")
    given.timeout = given.timeout or 60 + 6 * given.scale
    given.must_offload = MUST_OFFLOAD & set(_expand([n for n in given.queries if n != "tpch"]))
    # The listed queries measure scans, whichever group asks for them.
    unindexed = QUERIES if vars(given).pop("no_indexes") else GROUPS["listed"]
    given.queries = [
        replace(QUERIES[name], sees_indexes=name not in unindexed)
        for name in _expand(given.queries)
    ]
    return Options(**vars(given))


if __name__ == "__main__":
    parse()
