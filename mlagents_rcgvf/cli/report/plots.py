"""Draws a chart as an SVG for the page, and as a standalone PNG.

The SVG has no title or legend. The page sets those as text, which a browser shows in any script.
"""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, PercentFormatter
from wcwidth import wcswidth

from mlagents_rcgvf.cli.report import fonts
from mlagents_rcgvf.cli.report.charts import Chart
from mlagents_rcgvf.cli.report.labels import place_labels
from mlagents_rcgvf.cli.report.scores import Variant
from mlagents_rcgvf.cli.report.statistics import Band, compute_band
from mlagents_rcgvf.metrics.tags import WIN_RATE
from mlagents_rcgvf.metrics.targets import Target

STYLE = {
    "text.parse_math": False,  # A name with two dollar signs is not a formula.
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "svg.fonttype": "none",
}
# Dark enough for a white number on them. The number distinguishes repeated or similar colors.
COLORS = (
    *("#1f6fb4", "#d95f02", "#238b2c", "#d62728", "#8659b5", "#8c564b"),
    *("#d0459f", "#6b7280", "#8a8400", "#0b8f9c", "#1b2a7a", "#111111"),
)
MAX_BANDS = 5  # More would hide each other, and the lines.
WIDTH, HEIGHT = 5.2, 3.3  # Inches, of the plot alone.
PNG_WIDTH, PNG_HEIGHT, TEXT_ROW_HEIGHT = 6.4, 3.6, 0.24
LEGEND_COLUMNS = 60  # Character cells in one row.


class Line(NamedTuple):
    number: int  # The variant's row in the table.
    name: str
    color: str
    seed_count: int
    band: Band

    @property
    def seed_label(self) -> str:
        return "(1 seed)" if self.seed_count == 1 else f"({self.seed_count} seeds)"


def assign_colors(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, cycle(COLORS)))


def create_lines(
    chart: Chart, variants: Sequence[Variant], palette: Mapping[str, str]
) -> list[Line]:
    lines = []
    for number, variant in enumerate(variants, 1):
        if curves := [s.curves[chart.tag] for s in variant.scores if chart.tag in s.curves]:
            mean = compute_band([(getattr(curve, chart.axis), curve.values) for curve in curves])
            lines.append(Line(number, variant.name, palette[variant.name], len(curves), mean))
    return lines


def draw_chart(
    chart: Chart, lines: Sequence[Line], behavior: str, target: Target | None, element_id: str
) -> tuple[str, bytes]:
    """Return the SVG and the PNG. The SVG ids of line N start with `element_id`-N-."""
    with rc_context(STYLE | {"font.family": [*fonts.get_installed_families(), "sans-serif"]}):
        figure = Figure((WIDTH, HEIGHT), layout="constrained")
        axes = figure.subplots()
        for line, label_position in zip(lines, place_labels([line.band for line in lines])):
            _plot_line(axes, line, label_position, f"{element_id}-{line.number}")
        if target is not None:
            axes.axhline(target.value, color="#444", linestyle=":")
        axes.set_xlabel(chart.axis.capitalize())
        axes.set_xlim(left=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1) if chart.tag == WIN_RATE else "{x:,.7g}")
        if chart.axis == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.locator_params("x", nbins=6)

        svg, png = io.StringIO(), io.BytesIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
        for collection in axes.collections:
            collection.set_visible(len(lines) <= MAX_BANDS)
        title = ": ".join(filter(None, map(fonts.normalize_if_renderable, (behavior, chart.title))))
        axes.set_title(title := _wrap_text(title, LEGEND_COLUMNS - 10), loc="left")
        row_count = _add_legend(figure, lines, target) + title.count("\n") + 1
        figure.set_size_inches(PNG_WIDTH, PNG_HEIGHT + TEXT_ROW_HEIGHT * row_count)
        figure.savefig(png, format="png", dpi=140)
    return "".join(svg.getvalue().partition("<svg")[1:]), png.getvalue()


def _plot_line(
    axes: Axes, line: Line, label_position: tuple[float, float], element_id: str
) -> None:
    x, mean, low, high, first_end = line.band
    solid_count, color = int((x <= first_end).sum()), line.color
    dashed = slice(max(solid_count - 1, 0), None)
    axes.fill_between(x, low, high, color=color, alpha=0.16, linewidth=0, gid=f"{element_id}-band")
    axes.plot(
        x[:solid_count], mean[:solid_count], color=color, linewidth=1.6, gid=f"{element_id}-line"
    )
    end_marker: dict = {"marker": "o", "markersize": 3, "markevery": [-1]}
    axes.plot(
        x[dashed],
        mean[dashed],
        "--",
        color=color,
        linewidth=1.2,
        gid=f"{element_id}-end",
        **end_marker,
    )
    axes.text(
        *label_position,
        str(line.number),
        {"color": "white", "size": 9, "weight": "bold", "ha": "center", "va": "center_baseline"},
        bbox={"boxstyle": "round,pad=0.2,rounding_size=0.5", "fc": color, "ec": "white"},
        gid=f"{element_id}-number",
        in_layout=False,
    )


def _add_legend(figure: Figure, lines: Sequence[Line], target: Target | None) -> int:
    """Return the legend's number of rows."""
    handles = [Line2D([], [], color=line.color, linewidth=3) for line in lines]
    labels = [
        f"{line.number}  {fonts.normalize_if_renderable(line.name) or 'see report.html'} "
        + line.seed_label
        for line in lines
    ]
    if target is not None:
        handles.append(Line2D([], [], color="#444", linestyle=":"))
        labels.append(f"target {target}")
    columns = int(np.clip(LEGEND_COLUMNS // (max(map(wcswidth, labels)) + 4), 1, 3))
    labels = [_wrap_text(label, LEGEND_COLUMNS) for label in labels]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
    return math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)


def _wrap_text(text: str, columns: int) -> str:
    return (
        textwrap.fill(text, math.ceil(columns * len(text) / max(wcswidth(text), len(text), 1)))
        if text
        else text
    )
