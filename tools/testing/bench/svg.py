# SPDX-License-Identifier: MIT
"""A picture of boxes and words, and the bar chart that is made of them."""

from html import escape

from report import Figure, grouped
from rows import ROWS
from workloads import CASES

LINE = 18
CHART_WIDTH, LABEL_WIDTH, BAR_WIDTH = 820, 250, 480
OURS, THEIRS = "#ea7e20", "#8fa3b8"


class Picture:
    def __init__(self) -> None:
        self.shapes: list[str] = []

    def box(self, x: float, y: float, width: float, colour: str, tip: str) -> None:
        self.shapes.append(
            f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{LINE - 2}"'
            f' fill="{colour}"><title>{escape(tip)}</title></rect>'
        )

    def text(self, x: float, y: float, words: str, weight: str = "normal") -> None:
        self.shapes.append(
            f'<text x="{x:.1f}" y="{y + LINE - 6}" font-weight="{weight}"'
            f' pointer-events="none">{escape(words)}</text>'
        )

    def render(self, width: int, height: int) -> str:
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}"'
                f' height="{height}" font-family="monospace" font-size="12">',
                '<rect width="100%" height="100%" fill="white"/>',
                *self.shapes,
                "</svg>\n",
            ]
        )


def chart(figures: list[Figure]) -> str:
    """A panel for each column. The unencrypted rows would flatten the others."""
    picture, y = Picture(), 0
    tunnels = [figure for figure in figures if figure.row not in ("direct", "gre")]
    for heading, group in grouped(tunnels or figures).items():
        y += LINE
        picture.text(10, y, heading, "bold")
        for column in dict.fromkeys(figure.column for figure in group):
            bars = [figure for figure in group if figure.column == column]
            better = "more" if CASES[bars[0].case].unit.more_is_better else "less"
            y += LINE + 6
            picture.text(10, y, f"{column} ({bars[0].unit}; {better} is better)")
            scale = BAR_WIDTH / (max(bar.value for bar in bars) or 1)
            for bar in bars:
                y += LINE
                colour = OURS if bar.row in ("ovpn", "tun") else THEIRS
                picture.text(20, y, ROWS[bar.row].title)
                picture.box(LABEL_WIDTH, y, bar.value * scale, colour, str(bar))
                picture.text(LABEL_WIDTH + bar.value * scale + 6, y, str(bar))
        y += LINE
    return picture.render(CHART_WIDTH, y + LINE)
