"""Figures about the networks: their features, their need for data, and the search."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cxrflow.evaluation.results import Evaluation
from cxrflow.report.figures.plotting import (
    colour,
    legend_below,
    marker,
    panels,
    short,
    whiskers,
)


def tsne(evaluation: Evaluation) -> Figure | None:
    if (table := evaluation.tables.get("plot_tsne")) is None:
        return None
    figure, axes = panels(1, columns=1, width=5.2, height=3.8)
    for (number, name), rows in table.groupby(["class_number", "class"]):
        x, y, label = rows["x"], rows["y"], short(name, 20)
        axes[0].plot(x, y, marker(number), c=colour(number), alpha=0.7, ms=4, mew=0, label=label)
    axes[0].set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    legend_below(axes, figure)
    return figure


def learning_curve(evaluation: Evaluation) -> Figure | None:
    if (rows := evaluation.tables.get("learning_curve")) is None:
        return None
    figure, (panel,) = panels(1, columns=1, width=5.2, height=3)
    panel.errorbar(
        rows["train_images"], rows["auc"], whiskers(rows, "auc"), fmt="o", c=colour(0), lw=1
    )
    panel.plot(rows.groupby("train_images")["auc"].mean(), color=colour(0))
    panel.set(xlabel="Training radiographs", ylabel="AUC", xlim=(0, None))
    return figure


def search(evaluation: Evaluation) -> Figure | None:
    """Each trial's validation loss, and the best so far."""
    if (table := evaluation.tables.get("plot_search")) is None:
        return None
    backbones = table.groupby("backbone", sort=False)
    figure, axes = panels(len(backbones), height=2.3)
    for panel, (backbone, trials) in zip(axes, backbones, strict=True):
        done, stopped = trials[trials["finished"]], trials[~trials["finished"]]
        panel.plot(done["trial"], done["loss"], "o", color=colour(0), label="finished")
        if len(stopped):
            panel.plot(stopped["trial"], stopped["loss"], "x", c=colour(13), label="stopped early")
        panel.step(done["trial"], done["best"], where="post", color=colour(1), label="best so far")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set(title=short(backbone, 34), xlabel="Trial", ylabel="Validation loss")
    legend_below(axes, figure)
    return figure
