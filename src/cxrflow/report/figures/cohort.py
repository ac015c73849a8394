"""The cohort's make-up, and performance within its groups."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cxrflow.evaluation.makeup import ALL
from cxrflow.evaluation.results import Evaluation
from cxrflow.report.figures.plotting import colour, legend_below, panels, short, whiskers


def makeup(evaluation: Evaluation) -> Figure | None:
    """Radiographs of each class by vendor, site, sex, age and view (Zhang 2021, Figure 2)."""
    if (table := evaluation.tables.get("cohort_groups")) is None:
        return None
    # A radiograph with several labels would be stacked several times.
    stacked = (table["class"] == ALL) == (evaluation.about["task"] == "multilabel")
    columns = table[stacked].groupby("column", sort=False)
    figure, axes = panels(len(columns), height=0.9 + 0.17 * columns["group"].nunique().max())
    for panel, (column, rows) in zip(axes, columns, strict=True):
        counts = rows.pivot_table("images", "group", "class", aggfunc="sum", sort=False)
        places, left = range(len(counts)), np.zeros(len(counts))
        for number, (name, images) in enumerate(counts.items()):
            panel.barh(places, images, left=left, color=colour(number), label=short(name, 20))
            left = left + images.to_numpy()
        panel.set_yticks(places, [short(group, 20) for group in counts.index])
        panel.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        panel.set(title=f"Radiographs by {short(column, 16)}", ylim=(len(counts) - 0.4, -0.6))
    if evaluation.about["task"] != "multilabel":
        legend_below(axes, figure, 3 if len(axes) > 1 else 2)
    return figure


def forest(evaluation: Evaluation) -> Figure | None:
    overall, table = evaluation.about["headline"]["auc"], evaluation.tables.get("subgroups")
    if overall["value"] is None or table is None or table["auc"].isna().all():
        return None
    low, high = np.array([overall["low"], overall["high"]], float)
    # Each column starts with a line for its name.
    column = table["column"].ne(table["column"].shift())
    places = np.arange(len(table)) + column.cumsum().to_numpy()
    figure, (panel,) = panels(1, columns=1, height=0.8 + 0.18 * (places[-1] + 1))
    panel.axvspan(low, high, color=colour(0), alpha=0.1, linewidth=0)
    panel.axvline(overall["value"], color=colour(0), linewidth=0.8)
    panel.errorbar(
        table["auc"], places, xerr=whiskers(table, "auc"), fmt="s", c="#222222", lw=1, ms=4
    )
    beside: dict[str, Any] = {"transform": panel.get_yaxis_transform(), "va": "center"}
    for place, first, row in zip(places, column, table.itertuples(), strict=True):
        if first:
            panel.text(-0.02, place - 1, short(row.column), ha="right", weight="bold", **beside)
        panel.text(-0.02, place, f"{short(row.group)} ({row.patients:,})", ha="right", **beside)
        figures = f"{row.auc:.2f} ({row.auc_low:.2f} to {row.auc_high:.2f})"
        panel.text(1.02, place, row.note.split(":")[0] if np.isnan(row.auc) else figures, **beside)
    panel.set(xlabel="AUC", yticks=[], ylim=(places[-1] + 0.7, -0.7))
    panel.set_xlim(min(table["auc_low"].min(), low) - 0.02, 1.005)
    panel.spines["left"].set_visible(False)
    return figure
