"""The decision curve and the precision-recall curve."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cxrflow.evaluation.results import Evaluation
from cxrflow.report.figures.curves import class_panels
from cxrflow.report.figures.plotting import colour, legend_below, short

GREY = "#444444"


def decision_curve(evaluation: Evaluation) -> Figure | None:
    if (table := evaluation.tables.get("net_benefit")) is None:
        return None
    figure, axes = class_panels(table["class"].nunique())
    for panel, (name, rows) in zip(axes, table.groupby("class", sort=False), strict=True):
        x, top = rows["probability"], rows["net_benefit_high"].max()
        _with_band(panel, x, rows, "net_benefit", "act on the model's positives")
        panel.plot(x, rows["treat_all"], "--", color=colour(1), label="act on everyone")
        panel.axhline(0, color=GREY, linewidth=1, label="act on no one")
        panel.set_xticks([0, 0.25, 0.5, 0.75, 1])
        panel.set(xlim=(0, 1), ylim=(-0.15 * top, 1.05 * top), title=short(name))
        panel.set(xlabel="Risk at which you would act", ylabel="Net benefit per 100 radiographs")
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}")
    legend_below(axes, figure, 4 if len(axes) > 1 else 2)
    return figure


def precision_recall(evaluation: Evaluation) -> Figure | None:
    if (table := evaluation.tables.get("plot_precision_recall")) is None:
        return None
    summaries = evaluation.tables["precision_recall"].to_dict("records")
    figure, axes = class_panels(len(summaries))
    for panel, summary in zip(axes, summaries, strict=True):
        rows = table[table["class"] == summary["class"]]
        _with_band(panel, rows["sensitivity"], rows, "precision", "model")
        panel.axhline(summary["prevalence"], color=GREY, ls=":", label="chance (the prevalence)")
        average = (summary[f"average_precision{end}"] for end in ("", "_low", "_high"))
        title = "{}\nAverage precision {:.2f} ({:.2f} to {:.2f})"
        panel.set_title(title.format(short(summary["class"]), *average), fontsize=8)
        panel.set(xlim=(0, 1.02), ylim=(0, 1.02))
        panel.set(xlabel="Sensitivity (recall)", ylabel="PPV (precision)")
    legend_below(axes, figure, 3 if len(axes) > 1 else 2)
    return figure


def _with_band(panel: Axes, x: pd.Series, rows: pd.DataFrame, name: str, label: str) -> None:
    panel.plot(x, rows[name], color=colour(0), label=label)
    low, high = rows[f"{name}_low"], rows[f"{name}_high"]
    panel.fill_between(x, low, high, color=colour(0), alpha=0.15, lw=0, label="95% band, pointwise")
