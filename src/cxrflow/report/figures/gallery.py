"""Heat maps and boxes over their radiographs."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cxrflow.data.radiograph import decode
from cxrflow.data.sheets.table import write_table
from cxrflow.localization.boxes import Drawn, to_rows
from cxrflow.report.figures.plotting import STYLE, draw, legend_below, panels, short
from cxrflow.stats.estimate import Floats

SIDE = 512
IN_REPORT = 8
# Colours that show on grey and on the heat map's reds and yellows. The model's comes first.
OUTLINES = ("#ff40ff", "#00b8e6", "#22c55e", "#4d6bff", "#b0b0b0")


@dataclass(frozen=True)
class Overlay:
    file: Path
    heat: Floats
    boxes: Mapping[str, Floats | None]
    """In the file's pixels, by who drew them; None if they did not read it."""

    def show(self, axes: Axes) -> None:
        radiograph = decode(self.file, SIDE)
        extent = (0, radiograph.width, radiograph.height, 0)
        heat = cv2.resize(self.heat, (SIDE, SIDE)).clip(0, 1)
        axes.imshow(radiograph.pixels, cmap="gray", vmin=0, vmax=255, extent=extent)
        axes.imshow(heat, cmap="autumn", vmin=0, vmax=1, alpha=0.45 * heat, extent=extent)
        for number, (name, boxes) in enumerate(self.boxes.items()):
            colour = OUTLINES[number % len(OUTLINES)]
            for x, y, width, height in [] if boxes is None else boxes[:, :4]:
                axes.add_patch(
                    Rectangle((x, y), width, height, fill=False, color=colour, label=short(name))
                )
        axes.set_axis_off()

    def save(self, path: Path) -> None:
        with matplotlib.rc_context(STYLE):
            _figure([self], columns=1, height=5).savefig(path, dpi=110)


def _figure(overlays: Sequence[Overlay], columns: int, height: float) -> Figure:
    figure, axes = panels(len(overlays), columns=columns, height=height, width=columns * height)
    for overlay, panel in zip(overlays, axes, strict=True):
        overlay.show(panel)
    if any(panel.patches for panel in axes):
        legend_below(axes, figure)
    return figure


def sheet(overlays: Sequence[Overlay]) -> str | None:
    return draw(lambda some: _figure(some, 4, 1.85) if some else None, overlays[:IN_REPORT])


def with_overlays(tables: Iterable[pd.DataFrame], folder: Path) -> Iterator[pd.DataFrame]:
    """Pass on tables of scores, with their `heat` and `boxes` turned into files in `folder`."""
    folder.mkdir(exist_ok=True)
    found: Drawn = {}
    numbers = itertools.count(1)
    for table in tables:
        names = pd.Series("", table.index)
        for row in table[table["error"] == ""].itertuples() if "heat" in table else ():
            # Files of different folders may share a name.
            names[row.Index] = f"{next(numbers):05}-{Path(row.path).stem}.png"
            Overlay(Path(row.path), row.heat, {"model": row.boxes}).save(folder / names[row.Index])
            found[row.path] = row.boxes
        yield table.drop(columns=["heat", "boxes"], errors="ignore").assign(overlay=names)
    write_table(to_rows(found, "model"), folder / "boxes.csv")
