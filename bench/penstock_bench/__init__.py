"""The benchmark. bench/run starts a cluster and then runs this package against it."""

import time

_STARTED = time.monotonic()


class BenchmarkError(Exception):
    """A failure whose message says enough without a traceback."""


def progress(message: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {message}")
