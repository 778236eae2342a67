"""A run's ratios as an SVG picture: a row for each query, and a panel for each of our paths."""

import math
from html import escape

from .paths import PENSTOCK_PATHS
from .report import Report
from .summary import baseline_of

_LABELS, _PANEL, _ROW, _TOP, _MARGIN = 120, 340, 17, 34, 48
_WIN, _LOSS = "#2a7ab0", "#c8452d"


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def _panel(left: int, title: str, ratios: list[float | None]) -> list[str]:
    """Bars start at 1x on a logarithmic scale, so a loss is as long as the same win."""
    powers = [0.0, 1.0, *(math.log2(ratio) for ratio in ratios if ratio)]
    unit = (_PANEL - 2 * _MARGIN) / (max(powers) - min(powers))
    level = left + _MARGIN - min(powers) * unit
    shapes = [_text(level, _TOP - 14, title), _box(level, _TOP, 1, _ROW * len(ratios), "#555")]
    for row, ratio in enumerate(ratios):
        if ratio is None:
            continue
        y, end = _TOP + row * _ROW, level + math.log2(ratio) * unit
        colour, gap, anchor = (_WIN, 4, "start") if ratio >= 1 else (_LOSS, -4, "end")
        shapes.append(_box(min(level, end), y + 2, abs(end - level), _ROW - 4, colour))
        shapes.append(_text(end + gap, y + _ROW - 4, f"{ratio:.{2 if ratio < 1 else 1}f}x", anchor))
    return shapes


def draw(report: Report, caption: str) -> str:
    queries = report.queries
    ours = [path for path in report.paths if path in PENSTOCK_PATHS]
    width, height = _LABELS + _PANEL * max(len(ours), 2), _TOP + _ROW * (len(queries) + 2)
    shapes = [_box(0, 0, width, height, "white"), _text(8, height - 8, caption)]
    shapes += [_text(8, _TOP + _ROW * (row + 1) - 4, query) for row, query in enumerate(queries)]
    for number, path in enumerate(ours):
        baseline = baseline_of(path, report.paths)
        results = [report.results.get((query, path)) for query in queries]
        ratios = [report.speedup(result, baseline) if result else None for result in results]
        shapes += _panel(_LABELS + number * _PANEL, f"{path} against {baseline}", ratios)
    frame = f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])
