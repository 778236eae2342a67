"""The command line. It needs only the standard library, so bench/run can check it first."""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from .paths import ALL_PATHS
from .queries import QUERIES, SCAN_QUERIES

SMALLEST_SCALE = 0.01


@dataclass(frozen=True)
class Options:
    scale: float
    queries: list[str]
    paths: list[str] | None
    repeats: int
    disk_repeats: int
    json: Path | None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"run: error: {message}; see bench/run --help\n")


def _list_of(known: list[str]) -> Callable[[str], list[str]]:
    def parse_list(text: str) -> list[str]:
        names = known if text == "all" else text.split(",")
        for name in names:
            if name not in known:
                raise argparse.ArgumentTypeError(f'"{name}" is not one of {",".join(known)}')
        return list(dict.fromkeys(names))

    return parse_list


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


def _new_file(text: str) -> Path:
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f'"{text}" is not a file in an existing directory')
    return path


def parse() -> Options:
    parser = _Parser(usage=argparse.SUPPRESS, allow_abbrev=False)
    add = parser.add_argument
    add("--scale", type=_scale, default=1.0, help="TPC-H scale, about 1 GB of heap each (1)")
    add(
        "--queries",
        type=_list_of(list(QUERIES)),
        default=SCAN_QUERIES,
        metavar="LIST",
        help=f"all, or some of {','.join(QUERIES)} ({','.join(SCAN_QUERIES)})",
    )
    add(
        "--paths",
        type=_list_of(ALL_PATHS),
        metavar="LIST",
        help=f"all, or some of {','.join(ALL_PATHS)} (what this machine has, and one direct path)",
    )
    add("--repeats", type=_count, default=5, metavar="N", help="runs after the first (5)")
    add("--disk-repeats", type=_count, default=1, metavar="N", help="runs of a direct path (1)")
    add("--json", type=_new_file, metavar="FILE", help="also write every run and plan to FILE")
    return Options(**vars(parser.parse_args()))


if __name__ == "__main__":
    parse()
