"""The results as an SVG bar chart of each peer's time over Sinter's."""

import math
from collections.abc import Sequence
from html import escape

from measure import Result

WIDTH, ROW = 720, 20
LEFT, RIGHT = 290, 660  # of the bars
FASTER, SLOWER = "#2a7f62", "#b5472f"


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def svg(titles: Sequence[str], results: Sequence[Result]) -> str:
    """Bars start at a ratio of 1 on a logarithmic axis, so a loss looks as large as the same win."""
    peers = range(1, len(titles))
    logs = [math.log2(result.speed_up(peer)) for peer in peers for result in results]
    low, high = min(0, *logs), max(1, *logs)

    def x_of(ratio: float) -> float:
        return LEFT + (math.log2(ratio) - low) / (high - low) * (RIGHT - LEFT)

    items = []
    y = 0
    for peer in peers:
        y += ROW
        heading = f"{titles[peer]}'s time over Sinter's (log scale; right of the line, Sinter is faster)"
        items.append(text(10, y, heading, 'font-weight="bold"'))
        top = y = y + ROW // 2
        for result in results:
            ratio = result.speed_up(peer)
            start, end = sorted((x_of(1), x_of(ratio)))
            label = f"{result.workload.title}, {result.threads} thread{'' if result.threads == 1 else 's'}"
            items += [
                text(LEFT - 10, y + 14, label, 'text-anchor="end"'),
                f'<rect x="{start:.1f}" y="{y + 3}" width="{end - start:.1f}" height="14" '
                f'fill="{FASTER if ratio >= 1 else SLOWER}"/>',
                text(end + 6, y + 14, f"{ratio:.2f}"),
            ]
            y += ROW
        items.append(f'<path d="M{x_of(1):.1f} {top}V{y}" stroke="#222"/>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + ROW // 2}" '
        'font-family="sans-serif" font-size="13" fill="#222">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *items, "</svg>\n"])
