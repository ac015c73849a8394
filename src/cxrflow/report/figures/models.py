"""Figures about the networks: their features, their need for data, and the search."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cxrflow.evaluation.scored import rarest_class
from cxrflow.report.figures.plotting import (
    Material,
    colour,
    legend_below,
    marker,
    panels,
    short,
    whiskers,
)


def tsne(material: Material) -> Figure | None:
    scored, features = material.scored, material.features
    if features is None or len(features) < 10:
        return None
    chosen = np.flatnonzero(~np.isnan(features[:, 0]))  # Only a sample has features.
    sample = features[chosen].astype(np.float32)
    if not np.isfinite(sample).all() or sample.shape[1] < 2 or not np.ptp(sample, axis=0).any():
        return None
    from sklearn.manifold import TSNE  # slow to import, and a table of scores has no features
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # the order of a threaded sum would change the picture
        embedding = TSNE(perplexity=min(30, len(sample) / 4), max_iter=500, random_state=0)
        places = embedding.fit_transform(sample)
    kind = rarest_class(scored.targets)[chosen]
    figure, axes = panels(1, columns=1, width=5.2, height=3.8)
    for number in np.unique(kind).tolist():
        label = short((*scored.classes, "no finding")[number], 20)
        x, y = places[kind == number].T
        axes[0].plot(x, y, marker(number), c=colour(number), alpha=0.7, ms=4, mew=0, label=label)
    axes[0].set(xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")
    legend_below(axes, figure)
    return figure


def learning_curve(material: Material) -> Figure | None:
    if (rows := material.tables.get("learning_curve")) is None:
        return None
    figure, (panel,) = panels(1, columns=1, width=5.2, height=3)
    panel.errorbar(
        rows["train_images"], rows["auc"], whiskers(rows, "auc"), fmt="o", c=colour(0), lw=1
    )
    panel.plot(rows.groupby("train_images")["auc"].mean(), color=colour(0))
    panel.set(xlabel="Training radiographs", ylabel="AUC", xlim=(0, None))
    return figure


def search(tuned: dict[str, Any]) -> Figure | None:
    """Each trial's validation loss, and the best so far."""
    if not tuned:
        return None
    figure, axes = panels(len(tuned), height=2.3)
    for panel, (backbone, result) in zip(axes, tuned.items(), strict=True):
        trials = [one for one in result["trials"] if one["validation_loss"] is not None]
        numbers, losses = (
            np.array([t[key] for t in trials]) for key in ("number", "validation_loss")
        )
        whole = np.array([one["state"].lower() == "complete" for one in trials], bool)
        panel.plot(numbers[whole], losses[whole], "o", color=colour(0), label="finished")
        if not whole.all():
            panel.plot(
                numbers[~whole], losses[~whole], "x", color=colour(13), label="stopped early"
            )
        best = np.minimum.accumulate(losses[whole])
        panel.step(numbers[whole], best, where="post", color=colour(1), label="best so far")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set(title=short(backbone, 34), xlabel="Trial", ylabel="Validation loss")
    legend_below(axes, figure)
    return figure
