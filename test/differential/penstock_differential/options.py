"""The command line. Run as a module, it only checks the arguments."""

import argparse

FAMILIES = ("filters", "aggregates", "joins", "top-n", "budgets", "cache")


def positive(text: str) -> int:
    number = int(text.replace(",", ""))
    if number < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return number


def families(text: str) -> list[str]:
    names = list(dict.fromkeys(text.lower().replace(",", " ").split()))
    if not names or not set(names) <= set(FAMILIES):
        raise argparse.ArgumentTypeError(f'"{text}": choose from {", ".join(FAMILIES)}')
    return names


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/differential/run", usage=argparse.SUPPRESS)
    add = parser.add_argument
    add("--seed", type=int, default=1, metavar="N", help="default: 1")
    add("--queries", type=positive, default=6000, metavar="N", help="in all; default: 6000")
    add("--families", type=families, default=FAMILIES, metavar="LIST", help=",".join(FAMILIES))
    add("--jobs", type=positive, default=2, metavar="N", help="sessions at once; default: 2")
    add("--round", type=int, metavar="N", help="only this round, as a report names it")
    return parser.parse_args()


if __name__ == "__main__":
    parse()
