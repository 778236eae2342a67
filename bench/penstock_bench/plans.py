"""What a run's plan says was offloaded, and whether it took the path that it is reported under."""

from collections.abc import Iterator, Mapping
from typing import Any

from . import BenchmarkError
from .paths import PenstockPath

Plan = dict[str, Any]

NOT_OFFLOADED = "-"

_BLOCK_COUNTERS = {
    "page_cache": ["Blocks Page Cache"],
    "direct": ["Blocks Direct"],
    "cache": ["Blocks Cached", "Blocks Skipped"],
}

# A few blocks may be dirty or fail confirmation, and rightly come from shared buffers.
_LEAST_SHARE = 0.99


def _penstock_nodes(node: Plan) -> Iterator[Plan]:
    if node.get("Custom Plan Provider", "").startswith("Penstock"):
        yield node
    for child in node.get("Plans", []):
        yield from _penstock_nodes(child)


def _table(node: Plan) -> str:
    return str(node.get("Device Table") or node.get("Relation Name"))


def _aggregates(node: Plan) -> bool:
    return bool(node["Custom Plan Provider"] == "PenstockAgg")


def _blocks(nodes: list[Plan]) -> dict[str, int]:
    totals: dict[str, int] = {}
    for node in nodes:
        for key in node:
            if key.startswith("Blocks ") and node[key]:
                totals[key] = totals.get(key, 0) + node[key]
    return totals


def describe(plan: Plan) -> str:
    """The node that covered most blocks, and a count of the others: agg(lineorder,3j,top)+2."""
    nodes = list(_penstock_nodes(plan))
    if not nodes:
        return NOT_OFFLOADED
    node = max(nodes, key=lambda node: sum(_blocks([node]).values()))
    details = [_table(node)]
    if node.get("Device Joins"):
        details.append(f"{len(node['Device Joins'])}j")
    if node.get("Device Top-N"):
        details.append("top")
    if "Filter" in node:
        details.append("pg-filter")
    if on_cpu := node.get("Chunks on CPU"):
        details.append(f"{on_cpu / (on_cpu + node['Chunks on GPU']):.0%}cpu")
    others = f"+{len(nodes) - 1}" if len(nodes) > 1 else ""
    return f"{'agg' if _aggregates(node) else 'scan'}({','.join(details)}){others}"


def _working_nodes(plan: Plan) -> list[Plan]:
    """Leaves out those that never ran, or whose few blocks all came from shared buffers."""
    return [n for n in _penstock_nodes(plan) if _blocks([n]) and n.get("Device") != "none"]


def read_from(plan: Plan, source: str, not_visible: Mapping[str, int]) -> bool:
    """Excuses each table's blocks that are not all-visible: the empty ones that COPY leaves."""
    wanted = total = 0
    for node in _working_nodes(plan):
        blocks = _blocks([node])
        excused = min(blocks.get("Blocks Shared Buffers", 0), not_visible.get(_table(node), 0))
        wanted += sum(blocks.get(key, 0) for key in _BLOCK_COUNTERS[source])
        total += sum(blocks.values()) - excused
    return wanted >= _LEAST_SHARE * total


def check_path(plan: Plan, path: PenstockPath, not_visible: Mapping[str, int]) -> None:
    nodes = _working_nodes(plan)
    for node in nodes:
        if (device := node.get("Device")) != path.main_device:
            raise BenchmarkError(f"it ran on the device {device}, not {path.main_device}")
    if not read_from(plan, path.source, not_visible):
        raise BenchmarkError(f"under {_LEAST_SHARE:.0%} came from {path.source}: {_blocks(nodes)}")


def check_offloaded(plan: Plan, table: str, all_visible_blocks: int) -> None:
    blocks = _blocks([node for node in _working_nodes(plan) if _table(node) == table])
    if not blocks:
        raise BenchmarkError(f"the scan of {table} was not offloaded")
    if sum(blocks.values()) < _LEAST_SHARE * all_visible_blocks:
        raise BenchmarkError(f"{table} has {all_visible_blocks} all-visible blocks, but: {blocks}")


def _stays_in_engine(child: Plan) -> bool:
    return "Custom Plan Provider" in child and "Relation Name" in child and "Filter" not in child


def _tables_in_engine(node: Plan) -> list[str]:
    """A node's own table, and those of the inner sides that the engine built from scans."""
    built = [child for child in node.get("Plans", []) if _stays_in_engine(child)]
    return [_table(scan) for scan in [node, *built]]


def check_fused(plan: Plan, table: str) -> None:
    nodes = _penstock_nodes(plan)
    if not any(_aggregates(node) and table in _tables_in_engine(node) for node in nodes):
        raise BenchmarkError(f"no PenstockAgg over {table}")
