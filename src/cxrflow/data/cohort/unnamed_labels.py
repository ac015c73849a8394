"""Labels that no class names. None may become a negative, or be lost, in silence."""

import pandas as pd

from cxrflow.data.cohort.phases import EVERY_OTHER_LABEL, Phase
from cxrflow.data.cohort.question import (
    RARE_BELOW,
    Classes,
    Question,
    count_patients,
    label_counts,
    near_miss_error,
)
from cxrflow.data.sheets.spellings import has_label
from cxrflow.data.sheets.vocabulary import may_mean, near_misses, says_healthy, unclear_labels
from cxrflow.data.splits import TEST
from cxrflow.errors import InputError


def unnamed_labels(rows: pd.DataFrame, question: Question) -> pd.Series:
    """The patients of each label that no class names. No finding needs no multi-label class."""
    patients = count_patients(rows)
    named = {label for own in question.classes.values() for label in own}
    if question.task == "multilabel":
        named.update(filter(says_healthy, patients.index))
    return patients[~patients.index.isin(named)]


def describe_unnamed(patients: pd.Series, question: Question) -> str:
    """What becomes of the labels that no class names, given their numbers of patients."""
    if patients.empty:
        return ""
    if catch_all := _catch_all_class(question.classes):
        return (
            f'"*" puts these labels (patients) in the class {catch_all}: {label_counts(patients)}.'
        )
    fate = "A radiograph with only these, or with a rare one, goes to out/excluded.csv."
    if question.task == "multilabel":
        fate = "They are negative for every class, or go to out/excluded.csv if they are rare."
    return f"No class has these labels (patients): {label_counts(patients)}. {fate}"


def _catch_all_class(classes: Classes) -> str | None:
    return next((name for name, own in classes.items() if EVERY_OTHER_LABEL in own), None)


def require_no_near_miss(unnamed: list[str], classes: Classes, phase: Phase) -> None:
    """A misspelled label would be lost, or "*" would put it in the wrong class."""
    catch_all = _catch_all_class(classes)
    named = {label for name, own in classes.items() if name != catch_all for label in own}
    misses = near_misses(unnamed, named)
    if catch_all:
        misses += [(one, own) for one in unnamed for own in sorted(named) if may_mean(one, own)]

    def mend(label: str) -> str:
        return (
            f"give it a class under `classes` of the phase {phase.name} in params.yaml, or leave "
            f'it out under its source: `values: {{"{label}": ""}}`'
        )

    for label, other in misses:
        raise near_miss_error(label, other, mend(label))
    for label in unclear_labels(unnamed) if catch_all else ():
        raise InputError(
            "unclear_label",
            f'The label "{label}" says that the reader could not tell, and "*" would put it in '
            f"the class {catch_all}. Either {mend(label)}.",
        )


def has_rare_label(rows: pd.DataFrame, unnamed: pd.Series, question: Question) -> pd.Series:
    """Rows with a rare label that no class takes. Test labels count for test rows alone."""
    if _catch_all_class(question.classes):
        return pd.Series(False, index=rows.index)
    in_test = rows.split == TEST
    outside = count_patients(rows[~in_test]).reindex(unnamed.index, fill_value=0)
    rare_in_all = has_label(rows.label, unnamed.index[unnamed < RARE_BELOW])
    return rare_in_all.where(in_test, has_label(rows.label, outside.index[outside < RARE_BELOW]))
