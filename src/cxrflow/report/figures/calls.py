"""Where the scores fall, and what is called what."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cxrflow.evaluation.results import Evaluation
from cxrflow.report.figures.plotting import colour, legend_below, panels, short, wrapped

MOST_FLOWS = 8


def distributions(evaluation: Evaluation) -> Figure:
    classes = evaluation.tables["plot_histogram"].groupby("class", sort=False)
    count = len(classes)
    figure, axes = (
        panels(1, columns=1, width=5.5, height=2.5)
        if count == 1
        else panels(count, columns=3, height=1.9)
    )
    labels = evaluation.about["classes"] if count == 1 else ("without the class", "with the class")
    for panel, (name, bins) in zip(axes, classes, strict=True):
        edges = [*bins["low"], bins["high"].iloc[-1]]
        for number, truth in enumerate(("negative", "positive")):
            shade, label = colour(number), short(labels[number])
            panel.stairs(bins[truth], edges, fill=True, color=shade, alpha=0.5, label=label)
        panel.set(xlabel=f"Score: {short(name, 20)}", ylabel="% of radiographs")
    legend_below(axes, figure, 2)
    return figure


def confusion(evaluation: Evaluation) -> Figure | None:
    if not (matrices := _matrices(evaluation)):
        return None
    size = len(next(iter(matrices.values())))
    inches = min(3.2 + 0.3 * size, 7.4)
    layout: dict[str, Any] = (
        {"height": 2.7} if size == 2 else {"columns": 1, "width": inches + 0.6, "height": inches}
    )
    figure, axes = panels(len(matrices), **layout)
    for panel, (point, counts) in zip(axes, matrices.items(), strict=True):
        shares = _shares(counts)
        edges = np.arange(size + 1) - 0.5
        panel.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), share in np.ndenumerate(shares if size <= 15 else []):
            text = f"{counts.iat[row, column]:,}" + (f"\n{share:.0%}" if size <= 8 else "")
            panel.text(column, row, text, ha="center", va="center", c="w" if share > 0.55 else "k")
        names = [(wrapped if size == 2 else short)(name) for name in counts.index]
        slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if size > 2 else {}
        panel.set_xticks(range(size), names, **slant)
        panel.set_yticks(range(size), names)
        panel.set(xlabel="Call", ylabel="Truth", title=short(point, 30), ylim=(size - 0.5, -0.5))
    return figure


def sankey(evaluation: Evaluation) -> Figure | None:
    """Each true class, at equal height, flowing to what it was called (Rajaraman 2020)."""
    matrices = _matrices(evaluation)
    if not matrices or (size := len(next(iter(matrices.values())))) > MOST_FLOWS:
        return None
    layout: dict[str, Any] = (
        {"height": 2.2} if size == 2 else {"columns": 1, "width": 5.5, "height": 1 + size / 2}
    )
    figure, axes = panels(len(matrices), **layout)
    for panel, (point, counts) in zip(axes, matrices.items(), strict=True):
        _flows(panel, _shares(counts), [wrapped(name) for name in counts.index])
        panel.set_title(f"{short(point, 22)}: truth to call")
    return figure


def _flows(panel: Axes, shares: np.ndarray, names: list[str]) -> None:
    gap, x = 0.3, np.linspace(0, 1, 30)
    ease = x * x * (3 - 2 * x)
    heights = np.ones(len(names)), shares.sum(axis=0)
    left, right = (np.cumsum(own + gap) - own for own in heights)
    for edge, tops, own, align in (
        (-0.02, left, heights[0], "right"),
        (1.02, right, heights[1], "left"),
    ):
        panel.bar(edge, own, 0.04, tops, color=[colour(n) for n in range(len(names))])
        for name, middle in zip(names, tops + own / 2, strict=True):
            panel.text(0.5 + (edge - 0.5) * 1.08, middle, name, ha=align, va="center")
    for (truth, call), share in np.ndenumerate(shares):
        top = left[truth] + (right[call] - left[truth]) * ease
        panel.fill_between(x, top, top + share, color=colour(truth), alpha=0.4, linewidth=0)
        if share >= 0.15:
            panel.text(0.02, left[truth] + share / 2, f"{share:.0%}", va="center", size=7.5)
        left[truth] += share
        right[call] += share
    panel.invert_yaxis()
    panel.set_axis_off()


def _matrices(evaluation: Evaluation) -> dict[str, pd.DataFrame]:
    if (table := evaluation.tables.get("confusion")) is None:
        return {}
    names = table["truth"].unique()
    return {
        point: pd.DataFrame(rows["images"].to_numpy().reshape(len(names), -1), names, names)
        for point, rows in table.groupby("point", sort=False)
    }


def _shares(counts: pd.DataFrame) -> np.ndarray:
    return counts.div(counts.sum(axis=1).clip(lower=1), axis=0).to_numpy()
