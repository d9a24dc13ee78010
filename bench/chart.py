"""Draws speed ratios as an SVG bar chart."""

from __future__ import annotations

import math

PANEL, ROW, LEFT, SCALE = 330, 20, 72, 48


def panel(case: str, ratios: dict[str, float]) -> str:
    """One bar for each workload. The scale is logarithmic, and starts at half the peer's speed."""
    parts = [f'<text y="14" font-weight="bold">{case.capitalize()}</text>']
    for row, (workload, ratio) in enumerate(ratios.items(), 1):
        y, width = row * ROW + 4, min(max(math.log2(2 * ratio) * SCALE, 1), PANEL - LEFT - 50)
        parts.append(f'<text y="{y + 12}">{workload}</text>')
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{width:.0f}" height="15" fill="#3b7dd8"/>')
        parts.append(f'<text x="{LEFT + max(width, SCALE) + 5:.0f}" y="{y + 12}">{ratio:.1f}x</text>')
    parts.append(f'<path d="M{LEFT + SCALE} {ROW}v{len(ratios) * ROW + 4}" stroke="#222" stroke-dasharray="3"/>')
    return "\n".join(parts)


def bars(cases: dict[str, dict[str, float]]) -> str:
    height = ROW * (2 + max(map(len, cases.values())))
    panels = "\n".join(
        f'<g transform="translate({16 + n % 3 * PANEL} {40 + n // 3 * height})">\n{panel(case, ratios)}\n</g>'
        for n, (case, ratios) in enumerate(cases.items())
    )
    size = f"0 0 {16 + 3 * PANEL} {40 + math.ceil(len(cases) / 3) * height}"
    return f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="16" y="24">How many times faster cudapack is than the fastest peer (dashed line). Logarithmic scale.</text>
{panels}
</svg>
"""
