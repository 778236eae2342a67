"""Checking, from its plan, that a run took the path that it is reported under."""

from collections.abc import Iterator
from typing import Any

from . import BenchmarkError
from .paths import PenstockPath

Plan = dict[str, Any]

BLOCK_COUNTERS = {"page_cache": "Blocks Page Cache", "direct": "Blocks Direct"}

# A few blocks may be dirty or fail confirmation, and rightly come from shared buffers.
LEAST_SHARE = 0.99


def _penstock_nodes(node: Plan) -> Iterator[Plan]:
    if node.get("Custom Plan Provider", "").startswith("Penstock"):
        yield node
    for child in node.get("Plans", []):
        yield from _penstock_nodes(child)


def check(plan: Plan, path: PenstockPath, all_visible_blocks: int) -> None:
    nodes = [node for node in _penstock_nodes(plan) if node.get("Relation Name") != "part"]
    if not nodes:
        raise BenchmarkError("the scan of lineitem was not offloaded")
    for node in nodes:
        if not str(node.get("Device")).lower().startswith(path.device):
            raise BenchmarkError(f"it ran on the device {node.get('Device')}, not {path.device}")

    blocks = sum(node.get(BLOCK_COUNTERS[path.read_path], 0) for node in nodes)
    if blocks < LEAST_SHARE * all_visible_blocks:
        counters = {key: value for key, value in nodes[0].items() if key.startswith("Blocks ")}
        raise BenchmarkError(
            f"{path.read_path} read {blocks} of {all_visible_blocks} all-visible blocks: {counters}"
        )
