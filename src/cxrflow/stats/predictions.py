"""A table of any model's scores, as `cxrflow evaluate` reads it and a study writes it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.manifest import heading_of
from cxrflow.data.numbers import to_numbers
from cxrflow.data.table import column_name, read_table
from cxrflow.errors import InputError
from cxrflow.stats.columns import NO, NO_CLASS, YES, numbers, refuse, require, to_classes, to_flags
from cxrflow.stats.decision import call_columns
from cxrflow.stats.estimate import Bools, Floats
from cxrflow.stats.scored import MOST_LIKELY, Scored, likeliest, number_patients
from cxrflow.stats.settings import EvaluateSettings
from cxrflow.stats.subgroups import STANDARD

MOST_CLASSES = 100
AS_IN_SHEETS = ("image_id", "patient_id", *STANDARD)


def read_predictions(
    path: Path,
    settings: EvaluateSettings,
    *,
    positive: str | None = None,
    thresholds: Sequence[float] = (),
) -> tuple[Scored, dict[str, Floats]]:
    """The scored radiographs and, beside a binary `score`, other models' `score_<name>`."""
    rows = read_table(path, expected=("image_id", "patient_id", "label", "score"))
    # As in a label sheet. A column of patients that went unnoticed would narrow every interval.
    headings = {heading_of(name, rows.columns): name for name in AS_IN_SHEETS}
    rows = rows.rename(columns=headings)
    asked = map(column_name, settings.subgroups)
    require(rows, ["label", *(headings.get(name, name) for name in asked)], path)
    for name in {"image_id", "patient_id", "patient_group"}.intersection(rows):
        refuse(rows[name], rows[name] == "", path, "missing_id", "is blank. Fill it in")
    if "image_id" in rows:
        ids = rows["image_id"]
        refuse(ids, ids.duplicated(), path, "repeated_id", "is in an earlier row. Keep one of them")
    if "age" in rows:
        rows["age"] = to_numbers(rows["age"], path)
    named = [name.removeprefix("score_") for name in rows if name.startswith("score_")]
    if len(named) > MOST_CLASSES:
        raise InputError("too_large", f"{path} has more than {MOST_CLASSES} columns of scores.")
    columns = {name: numbers(rows[f"score_{name}"], path)[:, None] for name in named}
    if "score" in rows or len(named) < 2:
        require(rows, ["score"], path)
        classes, truth = _binary_truth(rows, positive, path)
        task, scores, others = "binary", numbers(rows["score"], path)[:, None], columns
    else:
        classes, scores, others = tuple(named), np.hstack(list(columns.values())), {}
        truth = to_classes(rows["label"], classes, path)
        # A study's own multi-label table has calls, but no most likely class.
        has_calls = bool(_points(rows, classes, "multilabel"))
        one_each = (truth.sum(axis=1) == 1).all() and (MOST_LIKELY in rows or not has_calls)
        task = "multiclass" if one_each else "multilabel"
    calls = {
        point: np.hstack(
            [to_flags(rows[name], path) for name in call_columns(point, classes, task)]
        )
        for point in _points(rows, classes, task)
    } | {f"threshold {value:g}": scores >= value for value in thresholds}
    scored = Scored(task, classes, truth, scores, number_patients(rows), rows, calls, settings)
    if scored.are_probabilities and (beyond := [t for t in thresholds if not 0 <= t <= 1]):
        raise InputError(
            "bad_option", f"--threshold {beyond[0]:g}: the scores in {path} lie between 0 and 1."
        )
    if task == "multiclass":
        calls[MOST_LIKELY] = likeliest(scores, task)
    elif not calls and scored.are_probabilities:
        calls["threshold 0.5"] = likeliest(scores, task)
    if scored.auc is None:
        raise InputError(
            "one_class", f"{path}: every row has the same label. An AUC needs two classes."
        )
    return scored, {f"score_{name}": values for name, values in others.items()}


def _binary_truth(
    rows: pd.DataFrame, positive: str | None, path: Path
) -> tuple[tuple[str, ...], Bools]:
    labels = rows["label"]
    refuse(labels, labels == "", path, "unknown_label", "is blank. Fill it in or drop the row")
    common = list(dict.fromkeys(map(column_name, labels.value_counts().index)))
    if positive is not None:
        if column_name(positive) not in common:
            raise InputError("unknown_label", f'{path}: no row has the label "{positive}".')
        rest = [name for name in common if name != column_name(positive)]
        classes = (*(rest or ["negative"])[:1], positive)
    elif NO_CLASS.intersection(common[:2]) and (ill := set(common[:2]) - {*NO_CLASS, *NO}):
        classes = tuple(sorted(common[:2], key=lambda name: name in ill))
    else:
        classes = ("negative", "positive")
        why = "is neither 1 nor 0. Say which label a high score means with --positive LABEL"
        if not set(common).intersection({*YES, *NO}):
            refuse(labels, labels != "", path, "unknown_label", why)
    truth = to_flags(labels, path, classes)
    if "class" in rows:  # a study writes the names of its 0 and 1 here
        names = [rows["class"][side].unique() for side in (~truth[:, 0], truth[:, 0])]
        if [len(own) for own in names] == [1, 1] and names[0][0] != names[1][0]:
            classes = (names[0][0], names[1][0])
    return classes, truth


def _points(rows: pd.DataFrame, classes: Sequence[str], task: str) -> list[str]:
    """The operating points that have a column of calls for every class."""
    suffix = call_columns("", classes, task)[0].removeprefix("call_")
    found = [
        n[5:].removesuffix(suffix) for n in rows if n.startswith("call_") and n.endswith(suffix)
    ]
    return [point for point in found if set(call_columns(point, classes, task)) <= set(rows)]
