"""The tables of one model's performance: AUC, operating points, confusion and calibration."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cxrflow.evaluation.scored import MACRO, MOST_LIKELY, Scored
from cxrflow.stats import roc, sample_size
from cxrflow.stats.auc import class_aucs, mean_auc
from cxrflow.stats.bootstrap import percentiles
from cxrflow.stats.estimate import UNDEFINED, Estimate, clopper_pearson, clustered_share, wald
from cxrflow.stats.measures import CELLS, MEASURES, at_prevalence, cells_of, measure

Row = dict[str, Any]


def flatten(estimates: Mapping[str, Estimate]) -> Row:
    """Each estimate as three columns: its name, and that with _low and _high."""
    return {k: v for name, one in estimates.items() for k, v in one.columns(name).items()}


def auc_intervals(scored: Scored) -> dict[str, Estimate]:
    """The default interval, then the others that papers print, which pool any folds."""
    default, images = scored.auc, len(scored.truth)
    if scored.folds is not None:
        scored = replace(scored, rows=scored.rows.drop(columns="fold"))
    if default is None or (auc := scored.auc) is None:
        return {"default": UNDEFINED}
    by_image = mean_auc(class_aucs(scored.truth, scored.scores, np.arange(images)))
    draws = [
        roc.replicate_aucs(truth, scores, scored.bootstrap)
        for truth, scores, one in zip(scored.truth.T, scored.scores.T, scored.aucs, strict=True)
        if one is not None
    ]
    exact = clopper_pearson(round(auc.value * images), images)
    intervals = {
        "default": default,
        "obuchowski": wald(auc.value, auc.variance),
        "bootstrap": Estimate(auc.value, *percentiles(np.mean(draws, axis=0))),
        "one_image_per_patient": scored.one_image_per_patient().auc or UNDEFINED,
        "delong": wald(auc.value, by_image.variance if by_image else np.nan),
        "wald": wald(auc.value, auc.value * (1 - auc.value) / images),
        "clopper_pearson": Estimate(auc.value, exact.low, exact.high),
    }
    # A width of zero says that the method has failed, not that the AUC is certain.
    return {
        name: one if one.high > one.low else Estimate(one.value, np.nan, np.nan)
        for name, one in intervals.items()
    }


def class_rows(scored: Scored) -> Iterator[Row]:
    """Each class's positive radiographs, patients and AUC and, of several, their mean."""
    for name, truth, auc in zip(scored.names, scored.truth.T, scored.aucs, strict=True):
        patients = len(pd.unique(scored.patients[truth]))
        row = {"class": name, "images": int(truth.sum()), "patients": patients}
        yield row | (auc or UNDEFINED).columns("auc")
    if len(scored.names) > 1:
        yield {"class": MACRO, **scored.counts, **(scored.auc or UNDEFINED).columns("auc")}


def sample_size_rows(scored: Scored) -> Iterator[Row]:
    """For each class, its patients, the widths that they allow, and the number for a useful one."""
    folded, width = scored.folds is not None, sample_size.USEFUL_WIDTH
    for name, truth in zip(scored.names, scored.truth.T, strict=True):
        positives = len(pd.unique(scored.patients[truth]))
        negatives = len(pd.unique(scored.patients[~truth]))
        if positives and negatives:
            share = positives / (positives + negatives)
            yield {
                "class": name,
                "positives": positives,
                "negatives": negatives,
                "auc_width": sample_size.auc_width(positives, negatives, cross_validated=folded),
                "sensitivity_width": sample_size.sensitivity_width(positives),
                "for_auc": sample_size.patients_for_auc(width, share, cross_validated=folded),
                "for_sensitivity": sample_size.patients_for_sensitivity(width, share),
            }


def point_estimates(scored: Scored, point: str) -> list[dict[str, Estimate]]:
    """Every measure at an operating point, for each class and then, of several, their mean."""
    prevalence, calls = scored.settings.prevalence, scored.calls[point]
    measures = MEASURES | (at_prevalence(prevalence) if prevalence else {})
    results = measure(scored.truth, calls, scored.bootstrap, measures)
    if point == MOST_LIKELY and scored.task == "multiclass":
        # The mean of one-against-rest accuracies would flatter: give the share called right.
        results[-1]["accuracy"] = clustered_share(calls[scored.truth], scored.patients)
    return results


def point_rows(scored: Scored, point: str) -> Iterator[Row]:
    """Each class's two-by-two counts and every measure, at one operating point."""
    cells = cells_of(scored.truth, scored.calls[point])
    for column, estimates in enumerate(point_estimates(scored, point)):
        row: Row = {"point": point, "class": (*scored.names, MACRO)[column]}
        if column < len(scored.names):
            row.update(zip(CELLS, np.bincount(cells[:, column], minlength=4).tolist(), strict=True))
        yield row | flatten(estimates)


def coinciding_points(scored: Scored) -> list[list[str]]:
    """The groups of operating points that make the same call on every radiograph."""
    groups: dict[bytes, list[str]] = {}
    for point, calls in scored.calls.items():
        groups.setdefault(calls.tobytes(), []).append(point)
    return [points for points in groups.values() if len(points) > 1]


def confusion_rows(scored: Scored) -> Iterator[Row]:
    """Truth against call: by class where there is one call, else pooled over all labels."""
    names = ("absent", "present") if scored.task == "multilabel" else scored.classes
    for point, calls in scored.calls.items():
        if scored.task != "multiclass":
            pairs = 2 * scored.truth.ravel() + calls.ravel()
        elif point == MOST_LIKELY:
            pairs = len(names) * scored.truth.argmax(axis=1) + calls.argmax(axis=1)
        else:
            continue
        for cell, images in enumerate(np.bincount(pairs, minlength=len(names) ** 2).tolist()):
            truth, call = divmod(cell, len(names))
            yield {"point": point, "truth": names[truth], "call": names[call], "images": images}


def roc_rows(scored: Scored) -> Iterator[Row]:
    """The corners of each class's ROC curve, if the class has positives and negatives."""
    for name, truth, scores in zip(scored.names, scored.truth.T, scored.scores.T, strict=True):
        if truth.any() and not truth.all():
            for x, y in zip(*roc.curve(truth, scores), strict=True):
                yield {"class": name, "false_positive_rate": x, "sensitivity": y}


def brier_scores(scored: Scored) -> dict[str, Estimate]:
    """The mean squared error of each class's probability and, of several, their mean."""
    errors = np.square(scored.scores - scored.truth)
    by_class = dict(zip(scored.names, errors.T, strict=True))
    if len(by_class) > 1:
        by_class[MACRO] = errors.mean(axis=1)
    bootstrap, results = scored.bootstrap, {}
    cells = np.tile([0, 1], (len(errors), 1))
    for name, error in by_class.items():
        total, images = bootstrap.totals(bootstrap.tally(cells, 2, np.c_[error, 1 + 0 * error]))
        low, high = percentiles(total / images)
        if high - low < 1e-6:  # every patient has the same error, so resampling shows nothing
            patients = scored.counts["patients"]
            exact = clopper_pearson(error.mean() * patients, patients)
            low, high = exact.low, exact.high
        results[name] = Estimate(float(error.mean()), low, high)
    return results


def brier_rows(scored: Scored) -> list[Row]:
    return [{"class": name, **one.columns("brier")} for name, one in brier_scores(scored).items()]


def reliability_rows(scored: Scored) -> Iterator[Row]:
    """The share of positives against the mean score, in up to ten bins of equal size."""
    bins = int(np.clip(len(scored.truth) // 20, 2, 10))
    for name, truth, scores in zip(scored.names, scored.truth.T, scored.scores.T, strict=True):
        which = np.digitize(scores, np.quantile(scores, np.arange(1, bins) / bins))
        for number in np.flatnonzero(np.bincount(which)):
            inside = which == number
            row = {"class": name, "images": int(inside.sum()), "predicted": scores[inside].mean()}
            yield row | clustered_share(truth[inside], scored.patients[inside]).columns("observed")
