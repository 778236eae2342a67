"""The ways of answering a query that the benchmark compares."""

from dataclasses import dataclass

STOCK = "stock"
DUCKDB = "duckdb"

# Transports of the ceilings program.
PREAD = "pread"
BLOCKING_COPY = "blocking-copy"
O_DIRECT = "o-direct"


@dataclass(frozen=True)
class PenstockPath:
    """Values of penstock.device and penstock.read_path."""

    device: str
    read_path: str

    @property
    def from_disk(self) -> bool:
        return self.read_path != "page_cache"

    def ceiling(self, has_gpu: bool) -> str:
        if self.from_disk:
            return O_DIRECT
        return BLOCKING_COPY if has_gpu else PREAD


PENSTOCK_PATHS = {
    "cpu": PenstockPath("cpu", "page_cache"),
    "gpu": PenstockPath("gpu", "page_cache"),
    "cpu-direct": PenstockPath("cpu", "direct"),
    "gpu-direct": PenstockPath("gpu", "direct"),
}

ALL_PATHS = [STOCK, DUCKDB, *PENSTOCK_PATHS]


def default_paths(has_gpu: bool) -> list[str]:
    """A pass over the disk takes seconds, so only the best device makes one."""
    return [STOCK, DUCKDB, "cpu", *(["gpu", "gpu-direct"] if has_gpu else ["cpu-direct"])]
