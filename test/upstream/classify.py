"""Classifies how the output of PostgreSQL's own test suites differs from their expected files.

Usage: classify.py SOURCE RESULTS

SOURCE is PostgreSQL's src/test. For each suite, RESULTS has a folder with pg_regress's results/,
the server's postgres.log and the engine's counters in engine.log. Prints TAP.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

from listed import LISTED
from outputs import ORDER, OTHER, PLAN, Difference, compare, read_blocks

SCHEDULES = {"regress": "parallel_schedule", "isolation": "isolation_schedule"}
LEAST_SCANS = {"regress": 10_000, "isolation": 1000}
CRASH = re.compile(r"terminated by signal|TRAP:|PANIC:|penstock-engine: closing a connection")


def scheduled_tests(schedule: Path) -> list[str]:
    return " ".join(re.findall(r"^test: (.*)", schedule.read_text(), re.MULTILINE)).split()


def differences(expected_folder: Path, output: Path) -> list[Difference]:
    """A test may have several expected files; the closest one counts."""
    if not output.exists():
        return [Difference(OTHER, "the test did not run", ["!"])]
    actual = read_blocks(output)
    files = [expected_folder / output.name, *expected_folder.glob(f"{output.stem}_[0-9].out")]
    return min(
        (list(compare(read_blocks(file), actual)) for file in files),
        key=lambda found: sum(len(each.changes) for each in found if each.kind == OTHER),
    )


def check_output(source: Path, results: Path) -> tuple[str, list[str]]:
    tests = scheduled_tests(source / SCHEDULES[source.name])
    counts: Counter[str] = Counter()
    causes: dict[str, Counter[str]] = {}
    problems = []
    for test in tests:
        for difference in differences(source / "expected", results / "results" / f"{test}.out"):
            cause = next((entry.cause for entry in LISTED if entry.covers(test, difference)), None)
            if difference.kind != OTHER:
                counts[difference.kind] += 1
            elif cause:
                counts["listed"] += 1
                causes.setdefault(cause, Counter())[test] += 1
            else:
                problems.append(f"{test}: {difference.text()}")
    for cause, where in causes.items():
        print(f"# listed, {cause}: {', '.join(f'{test} {n}' for test, n in where.items())}")
    kinds = ", ".join(f"{counts[kind]} {kind}" for kind in (PLAN, ORDER, "listed"))
    return f"{len(tests)} tests; differences: {kinds}, {len(problems)} unexplained", problems


def check_engine(results: Path) -> tuple[str, list[str]]:
    log = (results / "postgres.log").read_text(errors="replace").splitlines()
    problems = [line for line in log if CRASH.search(line)]
    engine = json.loads((results / "engine.log").read_text())
    if engine["restarts"]:
        problems.append(f"the engine restarted {engine['restarts']} times")
    if engine["scans"] < LEAST_SCANS[results.name]:
        problems.append(f"at least {LEAST_SCANS[results.name]} scans should have been offloaded")
    chunks = engine["chunks_cpu"] + engine["chunks_gpu"]
    return f"no crash; {engine['scans']} scans offloaded, in {chunks} chunks", problems


def main(source: Path, results: Path) -> int:
    number = failures = 0
    for suite in SCHEDULES:
        for title, problems in (
            check_output(source / suite, results / suite),
            check_engine(results / suite),
        ):
            number += 1
            failures += bool(problems)
            for line in "\n\n".join(problems).splitlines():
                print("#", line)
            print("not ok" if problems else "ok", number, f"- {suite}: {title}")
    return int(failures > 0)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
