"""The cores: sharing work among them, and the time that the server's processes spend on them."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CORES = len(os.sched_getaffinity(0))

Job = Callable[[], None]


def run_all(jobs: Sequence[Job], at_once: int | None = None) -> None:
    with ThreadPoolExecutor(at_once or len(jobs) or 1) as pool:
        for started in [pool.submit(job) for job in jobs]:
            started.result()


@dataclass(frozen=True)
class _Process:
    parent: int
    ticks: int  # user and system time, including that of the children it has reaped


def _processes() -> dict[int, _Process]:
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            # The name, in parentheses, may itself hold spaces and parentheses.
            fields = stat.read_bytes().rpartition(b")")[2].split()
        except OSError:
            continue
        found[int(stat.parent.name)] = _Process(int(fields[1]), sum(map(int, fields[11:15])))
    return found


def _family(root: int) -> dict[int, int]:
    processes = _processes()
    members = [root] if root in processes else []
    for member in members:
        members.extend(pid for pid, process in processes.items() if process.parent == member)
    return {pid: processes[pid].ticks for pid in members}


def family_cpu_seconds(root: int) -> float:
    """Counts a process and all its descendants, living or dead.

    A worker that exits during a reading can be counted twice or not at all, so a reading stands
    only if the one before it saw the same processes.
    """
    previous = _family(root)
    while True:
        time.sleep(0.01)
        current = _family(root)
        if current.keys() == previous.keys():
            return sum(current.values()) / os.sysconf("SC_CLK_TCK")
        previous = current
