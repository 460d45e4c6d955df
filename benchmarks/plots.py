"""Draws the plots of published.md from results/: ./run python -m benchmarks.plots"""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from mlagents_rcgvf.cli.report.plots import STYLE, assign_colors
from mlagents_rcgvf.metrics.tags import RETURN

BENCHMARKS = Path(__file__).resolve().parent
PANEL_WIDTH, HEIGHT = 3.4, 3.3  # Inches.
GYM_SUCCESS = "Gym/Success"


class Panel(NamedTuple):
    title: str
    studies: dict[str, str]  # By label. STUDY/VARIANT selects one variant.
    tag: str = RETURN


def _create_peer_panel(title: str, study: str) -> Panel:
    studies = {
        "rc_gvf": study,
        "ETD's bonus, our learner": f"etd-{study}",
        "ETD's own code": f"{study}-etd-authors",
        "DEIR's own code": f"{study}-deir-authors",
    }
    return Panel(title, studies)


def _create_workshop_panel(title: str, study: str, tag: str = RETURN) -> Panel:
    variants = {"RC-GVF": "minigrid_workshop", "RND": "minigrid_rnd"}
    return Panel(title, {label: f"paper-{study}/{name}" for label, name in variants.items()}, tag)


_LOCK = {
    "rc_gvf": "lock",
    "RC-GVF, paper config": "lock-paper",
    "RND, paper config": "lock-rnd",
    "The authors' code": "lock-authors",
}
_DISCOUNTS = {
    "RC-GVF": "paper-KeyCorridorS3R3/minigrid_workshop",
    "RND": "paper-KeyCorridorS3R3/minigrid_rnd",
    "RC-GVF, gvf_gamma 0.007": "paper-discount",
}
PLOTS = {
    "lock": [Panel("The lock", _LOCK, "Lock/Farthest Column"), Panel("The lock", _LOCK)],
    "workshop": [
        _create_workshop_panel("KeyCorridor-S3R3", "KeyCorridorS3R3"),
        _create_workshop_panel("S3R3, with an entropy bonus", "entropy"),
        _create_workshop_panel("ObstructedMaze-2Dl", "ObstructedMaze-2Dl"),
        _create_workshop_panel("MultiRoom-N7-S8", "MultiRoom-N7-S8"),
        _create_workshop_panel("MultiRoom-N10-S4", "MultiRoom-N10-S4"),
    ],
    "ablations": [
        _create_workshop_panel("S3R3, bonus alone", "bonus-only-S3R3", GYM_SUCCESS),
        _create_workshop_panel("N10-S4, bonus alone", "bonus-only-N10-S4", GYM_SUCCESS),
        Panel("S3R3, by discount", _DISCOUNTS, GYM_SUCCESS),
    ],
    "peers": [
        _create_peer_panel("DoorKey-8x8", "doorkey-8x8"),
        _create_peer_panel("DoorKey-16x16", "doorkey-16x16"),
        _create_peer_panel("KeyCorridor-S4R3", "keycorridor-s4r3"),
    ],
    "hard": [
        Panel("KeyCorridor-S6R3", {"rc_gvf": "keycorridor-s6r3"}),
        Panel("ObstructedMaze-Full", {"rc_gvf": "obstructedmaze-full"}),
        Panel("PointMaze Large", {"rc_gvf": "pointmaze"}),
        Panel("ViZDoom MyWayHome", {"rc_gvf": "mywayhome"}),
    ],
}


def read_curves(results: Path, source: str, tag: str) -> list[list[tuple[int, float]]]:
    """Return the (step, mean) points of each run. A study without results has no runs."""
    study, _, variant = source.partition("/")
    curves = defaultdict(list)
    for path in (results / study).glob("charts.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                if row["chart"] == tag and variant in ("", row["variant"]):
                    point = int(row["to_step"]), float(row["mean"])
                    curves[row["variant"], row["seed"]].append(point)
    return list(curves.values())


def draw_panels(panels: list[Panel], results: Path) -> Figure:
    """Draw a line for each run. Runs stop at their targets, so a mean over them would mislead."""
    palette = assign_colors(
        list(dict.fromkeys(label for panel in panels for label in panel.studies))
    )
    figure = Figure((PANEL_WIDTH * len(panels), HEIGHT), layout="constrained")
    drawn_labels: set[str] = set()
    for panel, axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0]):
        for label, study in panel.studies.items():
            for curve in read_curves(results, study, panel.tag):
                axes.plot(*zip(*curve), color=palette[label], linewidth=1.2)
                drawn_labels.add(label)
        _label_axes(axes, panel)
    handles = [
        Line2D([], [], color=c, label=label)
        for label, c in palette.items()
        if label in drawn_labels
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(panels), frameon=False)
    return figure


def _label_axes(axes: Axes, panel: Panel) -> None:
    axes.set_title(panel.title, loc="left")
    axes.set(xlabel="Steps", ylabel=panel.tag.partition("/")[2], xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params("x", nbins=4)


def main() -> None:
    (BENCHMARKS / "images").mkdir(exist_ok=True)
    with rc_context(STYLE):
        for name, panels in PLOTS.items():
            figure = draw_panels(panels, BENCHMARKS / "results")
            figure.savefig(BENCHMARKS / "images" / f"{name}.png", dpi=90)


if __name__ == "__main__":
    main()
