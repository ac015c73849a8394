"""ROC and reliability curves."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cxrflow.evaluation.results import Evaluation
from cxrflow.report.figures.plotting import (
    colour,
    legend_below,
    marker,
    panels,
    short,
    unit_square,
    whiskers,
)

AXES = ("1 - specificity", "Sensitivity")


def roc(evaluation: Evaluation) -> Figure | None:
    """Each class's curve with its band and operating points."""
    tables = evaluation.tables
    if "plot_roc_band" not in tables:
        return None
    figure, axes = _banded(tables["plot_roc"], tables["plot_roc_band"])
    for name, panel in axes.items():
        _marks(panel, _of_class(tables.get("points"), name), "point")
    legend_below([*axes.values()], figure, 3 if len(axes) > 1 else 2)
    return figure


def reader_rocs(evaluation: Evaluation) -> Figure | None:
    """The model on the radiographs that were read, each reader's point, and readers' curves."""
    tables = evaluation.tables
    if "plot_read_roc_band" not in tables:
        return None
    figure, axes = _banded(tables["plot_read_roc"], tables["plot_read_roc_band"])
    curves = tables.get("plot_reader_rocs", pd.DataFrame(columns=["reader"]))
    for name, panel in axes.items():
        for number, (reader, own) in enumerate(curves.groupby("reader", sort=False)):
            if len(line := _of_class(own, name)):
                label = f"{short(reader, 20)}, curve"
                panel.plot(*_xy(line), "--", c=colour(number + 6), label=label)
        _marks(panel, _of_class(tables.get("readers"), name), "reader")
    legend_below([*axes.values()], figure, 3 if len(axes) > 1 else 2)
    return figure


def subgroup_rocs(evaluation: Evaluation) -> Figure | None:
    """A curve for each vendor and each site, where there are two or more to compare."""
    if (table := evaluation.tables.get("plot_subgroup_rocs")) is None:
        return None
    groups = table.groupby("column")["group"].transform("nunique")
    if not len(columns := table[groups > 1].groupby("column", sort=False)):
        return None
    figure, axes = panels(len(columns), height=3.6 + 0.17 * groups.max())
    for panel, (column, rows) in zip(axes, columns, strict=True):
        unit_square(panel, *AXES, f"By {column}")
        for number, (group, line) in enumerate(rows.groupby("group", sort=False)):
            panel.plot(*_xy(line), color=colour(number), label=f"{short(group)}: {_auc(line, 2)}")
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16))
    return figure


def reliability(evaluation: Evaluation) -> Figure | None:
    if (table := evaluation.tables.get("reliability")) is None:
        return None
    figure, axes = class_panels(table["class"].nunique())
    for panel, (name, rows) in zip(axes, table.groupby("class", sort=False), strict=True):
        unit_square(panel, "Mean score", "Share that is positive", short(name))
        arms = whiskers(rows, "observed")
        panel.errorbar(rows["predicted"], rows["observed"], arms, c=colour(0), marker="o", lw=1)
    return figure


def class_panels(count: int) -> tuple[Figure, list[Axes]]:
    if count == 1:
        return panels(1, columns=1, width=4.6, height=4.2)
    return panels(
        count, columns=2 if count in (2, 4) else 3, height=3.4 if count in (2, 4) else 2.5
    )


def _banded(curves: pd.DataFrame, bands: pd.DataFrame) -> tuple[Figure, dict[str, Axes]]:
    """A panel for each class, by name, with the model's curve and its band."""
    names = bands["class"].unique()
    figure, axes = class_panels(len(names))
    for name, panel in zip(names, axes, strict=True):
        band = _of_class(bands, name)
        unit_square(panel, *AXES, f"{short(name)}\nAUC {_auc(band, 3)}")
        panel.plot(*_xy(_of_class(curves, name)), color=colour(0), label="model")
        x, low, high = band["false_positive_rate"], band["low"], band["high"]
        label = "95% band, pointwise"
        panel.fill_between(x, low, high, color=colour(0), alpha=0.15, lw=0, label=label)
    return figure, dict(zip(names, axes, strict=True))


def _of_class(table: pd.DataFrame | None, name: str) -> pd.DataFrame:
    return pd.DataFrame() if table is None else table[table["class"] == name]


def _xy(curve: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    return curve["false_positive_rate"], curve["sensitivity"]


def _auc(rows: pd.DataFrame, digits: int) -> str:
    auc, low, high = (f"{rows[name].iloc[0]:.{digits}f}" for name in ("auc", "auc_low", "auc_high"))
    return f"{auc} ({low} to {high})"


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
