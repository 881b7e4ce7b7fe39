"""The results as an SVG bar chart of each peer's time over Sinter's, with a panel for each peer."""

import math
from collections.abc import Sequence
from html import escape

from measure import Result

ROW, TOP = 18, 52
LABELS, PANEL, FIGURE = 250, 228, 52  # widths; a panel ends with room for a figure
FASTER, SLOWER = "#2a7f62", "#b5472f"
# A longer bar is cut short, so that it does not flatten all the others.
LONGEST = 4


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(content)}</text>'


def svg(titles: Sequence[str], results: Sequence[Result]) -> str:
    """Bars start at a ratio of 1 on a logarithmic axis, so a loss looks as large as the same win."""
    peers = range(1, len(titles))
    low = min(0, *(math.log2(result.speed_up_on_fastest()) for result in results))
    bottom = TOP + ROW * len(results)

    def x_of(peer: int, ratio: float) -> float:
        share = (math.log2(min(ratio, LONGEST)) - low) / (math.log2(LONGEST) - low)
        return LABELS + (peer - 1) * PANEL + share * (PANEL - FIGURE)

    heading = (
        f"A peer's time over Sinter's. Right of the line, Sinter is faster (log scale, cut at {LONGEST})."
    )
    items = [text(10, 20, heading, 'font-weight="bold"')]
    for row, result in enumerate(results):
        y = TOP + row * ROW
        label = f"{result.workload.title}, {result.threads} thread{'' if result.threads == 1 else 's'}"
        items.append(text(LABELS - 10, y + 13, label, 'text-anchor="end"'))
        for peer in peers:
            ratio = result.speed_up(peer)
            start, end = sorted((x_of(peer, 1), x_of(peer, ratio)))
            items += [
                f'<rect x="{start:.1f}" y="{y + 3}" width="{end - start:.1f}" height="12" '
                f'fill="{FASTER if ratio >= 1 else SLOWER}"/>',
                text(end + 5, y + 13, f"{ratio:.2f}"),
            ]
    for peer in peers:
        items.append(text(x_of(peer, 1), TOP - 8, titles[peer], 'font-weight="bold"'))
        items.append(f'<path d="M{x_of(peer, 1):.1f} {TOP}V{bottom}" stroke="#222"/>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LABELS + PANEL * max(len(peers), 2)}" '
        f'height="{bottom + ROW // 2}" font-family="sans-serif" font-size="12" fill="#222">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *items, "</svg>\n"])
