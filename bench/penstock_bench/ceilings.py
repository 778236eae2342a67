"""Running the program built from bench/ceilings.c."""

import subprocess
from pathlib import Path

from . import BenchmarkError


def _run(*arguments: str | Path) -> str:
    done = subprocess.run(["ceilings", *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchmarkError(done.stderr.strip() or f"ceilings ended with status {done.returncode}")
    return done.stdout


def gpu_name() -> str:
    """Raises an error that says what is missing if there is no GPU."""
    return _run("gpu").strip()


def time_transport(transport: str, runs: int, files: list[Path]) -> list[float]:
    return [float(line) for line in _run(transport, str(runs), *files).split()]
