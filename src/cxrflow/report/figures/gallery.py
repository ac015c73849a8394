"""Heat maps and boxes over their radiographs."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cxrflow.data.radiograph import decode
from cxrflow.data.sheets.table import write_table
from cxrflow.localization.boxes import Drawn, to_rows
from cxrflow.report.figures.plotting import STYLE, draw, legend_below, panels, short
from cxrflow.stats.estimate import Floats

SIZE = 512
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
        radiograph = decode(self.file, SIZE)
        extent = (0, radiograph.width, radiograph.height, 0)
        heat = cv2.resize(self.heat, (SIZE, SIZE)).clip(0, 1)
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


class OverlayWriter:
    """Writes a PNG for each scored file into `folder`, and at the end a table of their boxes."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.numbers = folder, itertools.count(1)
        self.boxes: Drawn = {}

    def add(self, file: Path, heat: Floats, boxes: Floats) -> str:
        """Draw one overlay, and return its file name."""
        name = f"{next(self.numbers):05}-{file.stem}.png"  # Two folders may hold the same name.
        Overlay(file, heat, {"model": boxes}).save(self.folder / name)
        self.boxes[str(file)] = boxes
        return name

    def write_boxes(self) -> None:
        write_table(to_rows(self.boxes, "model"), self.folder / "boxes.csv")
