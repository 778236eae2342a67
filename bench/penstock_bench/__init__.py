"""The TPC-H benchmark. bench/run starts a cluster and then runs this package against it."""


class BenchmarkError(Exception):
    """A failure whose message says enough without a traceback."""
