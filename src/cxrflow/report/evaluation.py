"""One evaluation, for a study or for a table of anyone's scores: figures, tables and plots."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from cxrflow.evaluation import performance, readers
from cxrflow.evaluation.makeup import makeup_tables
from cxrflow.evaluation.performance import Row
from cxrflow.evaluation.results import Evaluation
from cxrflow.evaluation.scored import Scored
from cxrflow.evaluation.subgroups import subgroup_tables
from cxrflow.log import log
from cxrflow.report.figures import FIGURES
from cxrflow.report.figures.plotting import Material, draw
from cxrflow.report.macro import left_out_note
from cxrflow.stats.estimate import UNDEFINED, Floats
from cxrflow.stats.measures import RATES, measure


def headline(scored: Scored) -> dict[str, Any]:
    """The figures that metrics.json and `--json` lead with; of several classes, their means."""
    figures: dict[str, Any] = {"auc": (scored.auc or UNDEFINED).as_dict(), **scored.counts}
    if scored.task != "binary":
        figures["classes"] = len(scored.names)
        figures["classes_averaged"] = sum(auc is not None for auc in scored.aucs)
    if scored.are_probabilities:
        figures["brier"] = [*performance.brier_scores(scored).values()][-1].as_dict()
    figures["operating_points"] = {
        point: {
            name: rate.as_dict()
            for name, rate in measure(scored.truth, calls, scored.bootstrap, RATES)[-1].items()
        }
        for point, calls in scored.calls.items()
    }
    return figures


def evaluate(
    scored: Scored,
    *,
    split: str,
    readings: readers.Readings,
    more: Mapping[str, list[Row]],
    cohort: Scored | None = None,
    features: Floats | None = None,
) -> Evaluation:
    """`split` names these radiographs. `more` holds the tables that only the caller has."""
    intervals = performance.auc_intervals(scored)
    rows = {
        **makeup_tables(cohort or scored),
        "auc": [{"method": name, **one.columns("auc")} for name, one in intervals.items()],
        "classes": performance.class_rows(scored),
        "points": [row for point in scored.calls for row in performance.point_rows(scored, point)],
        "confusion": performance.confusion_rows(scored),
        **subgroup_tables(scored),
        "readers": readers.reader_rows(scored, readings),
        "reader_aucs": readers.reader_auc_rows(scored, readings),
        "reader_kappas": readers.kappa_rows(scored, readings),
        **more,
    }
    if scored.are_probabilities:
        briers = performance.brier_scores(scored)
        rows["brier"] = [{"class": name, **one.columns("brier")} for name, one in briers.items()]
        rows["reliability"] = performance.reliability_rows(scored)
    tables = {name: table for name in rows if len(table := pd.DataFrame(rows[name]))}
    about = {
        "split": split,
        "task": scored.task,
        "classes": list(scored.classes),
        "has_patients": "patient_id" in scored.rows or "patient_group" in scored.rows,
        "interval": scored.auc and scored.auc.method,
        "replicates": scored.settings.replicates,
        "prevalence": scored.settings.prevalence,
        "headline": headline(scored),
    }
    material = Material(scored, tables, readings, features)
    figures = {name: svg for name, plot in FIGURES.items() if (svg := draw(plot, material))}
    evaluation = Evaluation(about, tables, figures)
    if note := left_out_note(evaluation):
        log.warning(note)  # Not on stdout, which `--json` keeps for JSON.
    return evaluation
