"""ROC and reliability curves."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cxrflow.evaluation.readers import reader_scores
from cxrflow.evaluation.scored import Scored
from cxrflow.evaluation.subgroups import groupings
from cxrflow.report.figures.plotting import (
    Material,
    colour,
    legend_below,
    marker,
    panels,
    short,
    unit_square,
    whiskers,
)
from cxrflow.stats.roc import GRID, band, curve

AXES = ("1 - specificity", "Sensitivity")


def roc(material: Material) -> Figure | None:
    """Each class's curve with its band and operating points."""
    scored, points = material.scored, material.tables.get("points")
    if not (columns := [column for column, auc in enumerate(scored.aucs) if auc]):
        return None
    figure, axes = _class_panels(len(columns))
    for panel, column in zip(axes, columns, strict=True):
        _banded(panel, scored, column)
        if points is not None:
            _marks(panel, points[points["class"] == scored.names[column]], "point")
    legend_below(axes, figure, 3 if len(axes) > 1 else 2)
    return figure


def reader_rocs(material: Material) -> Figure | None:
    """The model on the radiographs that were read, each reader's point, and readers' curves."""
    scored, readings = material.scored, material.readings
    if not readings:
        return None
    read = scored.take(np.unique(np.concatenate([one.images for one in readings.values()])))
    if not (columns := [column for column, auc in enumerate(read.aucs) if auc]):
        return None
    figure, axes = _class_panels(len(columns))
    curves, points = reader_scores(scored, readings), material.tables.get("readers")
    for panel, column in zip(axes, columns, strict=True):
        _banded(panel, read, column)
        for number, (reader, (images, scores)) in enumerate(curves.items()):
            truth = scored.truth[images, column]
            if truth.any() and not truth.all():
                label = f"{short(reader, 20)}, curve"
                panel.plot(
                    *curve(truth, scores[:, column]), "--", c=colour(number + 6), label=label
                )
        if points is not None:
            _marks(panel, points[points["class"] == scored.names[column]], "reader")
    legend_below(axes, figure, 3 if len(axes) > 1 else 2)
    return figure


def subgroup_rocs(material: Material) -> Figure | None:
    """A curve for each vendor and each site that has an AUC; of several classes, their mean."""
    scored, table = material.scored, material.tables.get("subgroups")
    if table is None:
        return None
    shown = table[table["column"].isin(["vendor", "site"]) & table["auc"].notna()]
    by_column = [
        (name, rows) for name, rows in shown.groupby("column", sort=False) if len(rows) > 1
    ]
    if not by_column:
        return None
    groups = groupings(scored)
    figure, axes = panels(len(by_column), height=3.6 + 0.17 * max(len(r) for _, r in by_column))
    for panel, (column, rows) in zip(axes, by_column, strict=True):
        unit_square(panel, *AXES, f"By {column}")
        for number, row in enumerate(rows.itertuples()):
            images = groups[column][row.group]
            pairs = zip(scored.truth[images].T, scored.scores[images].T, strict=True)
            lines = [curve(y, s) for y, s in pairs if y.any() and not y.all()]
            mean = np.r_[0, np.mean([np.interp(GRID, *line) for line in lines], axis=0)]
            line = lines[0] if len(lines) == 1 else (np.r_[0, GRID], mean)
            label = f"{short(row.group)}: {row.auc:.2f} ({row.auc_low:.2f} to {row.auc_high:.2f})"
            panel.plot(*line, color=colour(number), label=label)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16))
    return figure


def reliability(material: Material) -> Figure | None:
    if (table := material.tables.get("reliability")) is None:
        return None
    figure, axes = _class_panels(table["class"].nunique())
    for panel, (name, rows) in zip(axes, table.groupby("class", sort=False), strict=True):
        unit_square(panel, "Mean score", "Share that is positive", short(name))
        arms = whiskers(rows, "observed")
        panel.errorbar(rows["predicted"], rows["observed"], arms, c=colour(0), marker="o", lw=1)
    return figure


def _class_panels(count: int) -> tuple[Figure, list[Axes]]:
    if count == 1:
        return panels(1, columns=1, width=4.6, height=4.2)
    return panels(
        count, columns=2 if count in (2, 4) else 3, height=3.4 if count in (2, 4) else 2.5
    )


def _banded(panel: Axes, scored: Scored, column: int) -> None:
    truth, scores, auc = scored.truth[:, column], scored.scores[:, column], scored.aucs[column]
    assert auc is not None
    title = f"{short(scored.names[column])}\nAUC {auc.value:.3f} ({auc.low:.3f} to {auc.high:.3f})"
    unit_square(panel, *AXES, title)
    panel.plot(*curve(truth, scores), color=colour(0), label="model")
    limits = band(truth, scores, scored.patients, scored.bootstrap)
    panel.fill_between(
        GRID, *limits, color=colour(0), alpha=0.15, lw=0, label="95% band, pointwise"
    )


def _marks(panel: Axes, rows: pd.DataFrame, name: str) -> None:
    for number in range(len(rows)):
        row = rows.iloc[[number]]
        panel.errorbar(
            1 - row["specificity"],
            row["sensitivity"],
            whiskers(row, "sensitivity"),
            whiskers(row, "specificity")[::-1],
            fmt=marker(number),
            color=colour(number + 1),
            elinewidth=0.8,
            label=short(row[name].iloc[0]),
        )
