"""What all figures share: their look, their panels, and the way to SVG."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cxrflow.report.blocks import one_line
from cxrflow.stats.estimate import Floats

T = TypeVar("T")
WIDTH = 7.4
"""Inches: the text width of an A4 or Letter page."""
# Okabe and Ito's colours, which stay apart for colour-blind readers, then some of Tol's.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#444444"),
    *("#332288", "#882255", "#999933", "#44aa99", "#aa4499", "#117733", "#999999"),
)
MARKERS = "osD^vPX<>"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cxrflow",
    "text.parse_math": False,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
}


def draw(plot: Callable[[T], Figure | None], data: T) -> str | None:
    """The figure as SVG, the same bytes each time; None if there is nothing to draw."""
    with matplotlib.rc_context(matplotlib.rcParamsDefault | STYLE), warnings.catch_warnings():
        # Text stays text, so the browser finds the letters that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = plot(data)
        if figure is None:
            return None
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return text.getvalue()


def panels(
    count: int, *, columns: int = 2, height: float = 3.4, width: float = WIDTH
) -> tuple[Figure, list[Axes]]:
    """Panels of one size, however many there are."""
    rows, used = math.ceil(count / columns), min(count, columns)
    figure = Figure((width * used / columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, used, number + 1) for number in range(count)]


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def marker(number: int) -> str:
    return MARKERS[number % len(MARKERS)]


def short(text: object, width: int = 24) -> str:
    """A user's text as a label: one printable line, cut in the middle if it is long."""
    line = one_line(str(text).replace("_", " "))
    half = (width - 1) // 2
    return line if len(line) <= width else f"{line[:half]}…{line[-half:]}"


def wrapped(text: object, width: int = 12) -> str:
    return textwrap.fill(short(text, 2 * width), width)


def whiskers(rows: pd.DataFrame, name: str) -> Floats:
    """An interval's two arms, as `errorbar` takes them."""
    return np.maximum([rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name]], 0)


def unit_square(axes: Axes, x: str, y: str, title: str = "") -> None:
    axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.8, linestyle=":")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x, ylabel=y, title=title)


def legend_below(axes: Sequence[Axes], figure: Figure, columns: int = 3, **style: Any) -> None:
    """One legend under the panels, where it hides no data; the figure grows to hold it."""
    entries = {
        label: handle
        for one in axes
        for handle, label in zip(*one.get_legend_handles_labels(), strict=True)
    }
    figure.set_figheight(figure.get_figheight() + 0.18 * math.ceil(len(entries) / columns))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, **style)
