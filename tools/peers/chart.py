"""Draws the gradients as an SVG, with a line for each workload and a dot for each dtype."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from peers.cases import IN_CACHE, OUT_OF_CACHE
from peers.results import Results

# These are in pixels: two margins, a panel's width, the gap between panels, and a line's height.
LEFT, TOP, PANEL, GAP, LINE = 130, 48, 220, 28, 15
COLOURS = {"float32": "#0b62c4", "bfloat16": "#e07000"}


@dataclass
class Panel:
    """A panel shows one figure at one size. Its scale is logarithmic, with a dark line at 1."""

    title: str
    size: str
    figure: str  # the name of a property of Row
    ticks: tuple[float, ...]

    def place(self, value: float) -> int:
        """Return the x coordinate of `value`, clamped to the panel."""
        low, high = self.ticks[0], self.ticks[-1]
        return round(PANEL * math.log(min(max(value, low), high) / low) / math.log(high / low))


PANELS = (
    Panel("Share of copy speed, out of cache", OUT_OF_CACHE, "share", (0.05, 0.1, 0.25, 0.5, 1, 2)),
    Panel("Times the fastest peer, out of cache", OUT_OF_CACHE, "lead", (0.5, 1, 4, 16, 128)),
    Panel("Times the fastest peer, in cache", IN_CACHE, "lead", (0.5, 1, 4, 16, 128)),
)


def _panel(panel: Panel, results: Results, heights: dict[str, int], bottom: int) -> Iterator[str]:
    yield f'<text x="{PANEL // 2}" y="18" font-weight="bold">{panel.title}</text>'
    yield f'<path stroke="#eee" d="{"".join(f"M0 {y}h{PANEL}" for y in heights.values())}"/>'
    for tick in panel.ticks:
        x, shade = panel.place(tick), "#444" if tick == 1 else "#ccc"
        yield f'<path stroke="{shade}" d="M{x} {TOP - 8}V{bottom}"/><text x="{x}" y="35">{tick:g}</text>'
    for dtype, colour in COLOURS.items():
        rows = (
            row for row in results.rows if row.gradient and (row.dtype, row.size) == (dtype, panel.size)
        )
        figures = ((getattr(row, panel.figure), heights[row.workload]) for row in rows)
        dots = "".join(f"M{panel.place(value)} {y}h0" for value, y in figures if value)
        yield f'<path stroke="{colour}" stroke-width="8" stroke-linecap="round" opacity=".8" d="{dots}"/>'


def chart(results: Results) -> str:
    workloads = dict.fromkeys(row.workload for row in results.rows if row.gradient)
    heights = {name: TOP + LINE * index for index, name in enumerate(workloads)}
    bottom, width = TOP + LINE * len(heights) - 7, LEFT + len(PANELS) * (PANEL + GAP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 10}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, (dtype, colour) in enumerate(COLOURS.items()):
        parts.append(f'<text x="8" y="{18 + 14 * index}" fill="{colour}">● {dtype}</text>')
    parts += [f'<text x="8" y="{y + 4}">{name}</text>' for name, y in heights.items()]
    for index, panel in enumerate(PANELS):
        parts.append(f'<g transform="translate({LEFT + index * (PANEL + GAP)})" text-anchor="middle">')
        parts += [*_panel(panel, results, heights, bottom), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
