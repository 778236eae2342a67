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
    """Values of penstock.device, penstock.read_path and penstock.cache."""

    device: str
    read_path: str
    cached: bool = False

    @property
    def is_auto(self) -> bool:
        """Sets nothing, and so promises nothing."""
        return self.read_path == "auto"

    @property
    def main_device(self) -> str:
        """Under auto, the CPU takes some of a GPU's chunks."""
        return "gpu" if self.device == "auto" and not self.is_auto else self.device

    @property
    def from_disk(self) -> bool:
        return self.read_path == "direct"

    @property
    def source(self) -> str:
        return "cache" if self.cached else self.read_path

    def ceiling(self, has_gpu: bool) -> str | None:
        if self.cached or self.is_auto:
            return None
        if self.from_disk:
            return O_DIRECT
        return BLOCKING_COPY if has_gpu else PREAD


PENSTOCK_PATHS = {
    "cpu": PenstockPath("cpu", "page_cache"),
    "gpu": PenstockPath("gpu", "page_cache"),
    "both": PenstockPath("auto", "page_cache"),
    "cpu-direct": PenstockPath("cpu", "direct"),
    "gpu-direct": PenstockPath("gpu", "direct"),
    "cpu-cached": PenstockPath("cpu", "page_cache", cached=True),
    "gpu-cached": PenstockPath("gpu", "page_cache", cached=True),
    "auto": PenstockPath("auto", "auto"),
}

ALL_PATHS = [STOCK, DUCKDB, *PENSTOCK_PATHS]


def default_paths(has_gpu: bool, has_cache: bool) -> list[str]:
    """A pass over the disk takes seconds, so only the best device makes one."""
    best = "gpu" if has_gpu else "cpu"
    cached = [f"{best}-cached"] if has_cache else []
    in_memory = ["cpu", "gpu", "both"] if has_gpu else ["cpu"]
    return [STOCK, DUCKDB, *in_memory, f"{best}-direct", *cached]
