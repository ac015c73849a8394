"""A table of any model's scores, as `cxrflow evaluate` reads it and a study writes it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.manifest import heading_of
from cxrflow.data.numbers import to_numbers
from cxrflow.data.spellings import NO_FINDING
from cxrflow.data.table import column_name, read_table
from cxrflow.errors import InputError
from cxrflow.stats.decision import call_columns
from cxrflow.stats.estimate import Bools, Floats
from cxrflow.stats.scored import MOST_LIKELY, Scored, likeliest, number_patients
from cxrflow.stats.settings import EvaluateSettings

YES = ("1", "1.0", "1,0", "true", "yes", "y", "positive", "pos")
NO = ("0", "0.0", "0,0", "false", "no", "n", "negative", "neg")
NO_CLASS = {"", *map(column_name, NO_FINDING)}
MOST_CLASSES = 100
AS_IN_SHEETS = ("image_id", "patient_id", "vendor", "site", "sex", "age")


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
    require(rows, ["label", *map(column_name, settings.subgroups)], path)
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


def require(rows: pd.DataFrame, columns: Sequence[str], path: Path) -> None:
    for name in columns:
        if name not in rows:
            raise InputError(
                "missing_column",
                f'{path} has no column "{name}". Its columns are: {", ".join(rows.columns[:30])}.',
            )
    if rows.empty:
        raise InputError("empty_file", f"{path} has a header but no rows.")


def refuse(cells: pd.Series, bad: pd.Series | Bools, path: Path, cause: str, why: str) -> None:
    """Name the first bad cell, if there is one."""
    if bad.any():
        found = cells[bad]
        shown = f'{cells.name} "{found.iloc[0]}"' if found.iloc[0] else cells.name
        more = f" ({len(found):,} rows have this fault)" if len(found) > 1 else ""
        raise InputError(cause, f"{path}, row {found.index[0]}: {shown} {why}{more}.")


def numbers(cells: pd.Series, path: Path) -> Floats:
    values = to_numbers(cells, path)
    refuse(cells, values.isna(), path, "not_a_number", "is missing. Give a number or drop the row")
    return values.to_numpy(np.float64)


def to_flags(cells: pd.Series, path: Path, classes: Sequence[str] = ()) -> Bools:
    """One column from cells that say yes or no, or name one of two classes, the positive last."""
    meaning = dict.fromkeys(NO, 0) | dict.fromkeys(YES, 1)
    meaning |= {column_name(name): flag for flag, name in enumerate(classes)}
    flags = cells.map({cell: meaning.get(column_name(cell), -1) for cell in cells.unique()})
    named = "" if set(classes) <= {*NO, *YES} else f', or "{classes[1]}" or "{classes[0]}"'
    refuse(cells, flags < 0, path, "unknown_label", f"is unclear. Write 1 or 0{named}")
    return (flags == 1).to_numpy()[:, None]


def to_classes(cells: pd.Series, classes: Sequence[str], path: Path) -> Bools:
    """A column for each class from cells that name classes, joined by |."""
    keys, (codes, kinds) = [column_name(name) for name in classes], pd.factorize(cells)
    named = [{column_name(part) for part in kind.split("|")} for kind in kinds]
    unknown = np.array([bool(own - {*keys, *NO_CLASS}) for own in named])[codes]
    refuse(cells, unknown, path, "unknown_label", f"is not a scored class: {', '.join(classes)}")
    if all(len(own) == 1 and own <= {"", *keys} for own in named):
        why = 'is blank. Name a class, or write "none" for a radiograph with no finding'
        refuse(cells, cells == "", path, "unknown_label", why)
    return np.array([[key in own for key in keys] for own in named])[codes]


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
