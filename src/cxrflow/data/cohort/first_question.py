"""The question that `cxrflow init` writes, from the user's words, the recipe and the labels."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from cxrflow.data.cohort.question import (
    RARE_BELOW,
    Classes,
    Question,
    UncertainPositiveError,
    count_patients,
    settle_question,
)
from cxrflow.data.cohort.selection import class_targets
from cxrflow.data.cohort.unnamed_labels import unnamed_labels
from cxrflow.data.sheets.spellings import has_label
from cxrflow.data.sources.layouts import Suggestion
from cxrflow.data.sources.settings import DataSettings, Source

MOST_ROWS_OF_TWO_PATIENTS = 20


def first_question(
    found: Suggestion, positive: Sequence[str], recipe: Classes | None
) -> tuple[Question, pd.Series, pd.Series]:
    """The question, the patients of each class, and those of each label that it has no class for.

    A `recipe` that states two classes has its negatives in other sources, so `positive` replaces
    only its positive class.
    """
    rows = _with_patients(found)
    patients, stated = count_patients(rows), recipe or found.classes or {}
    names = list(stated)
    if len(names) == 2 and list(positive) == names[-1:] and names[-1] not in patients:
        positive = ()  # The name of a public set's own class, such as "abnormal".
    if recipe and not positive and not has_label(rows["label"], recipe[names[-1]]).any():
        raise UncertainPositiveError(
            f'The recipe looks for "{names[-1]}", and no radiograph has that label.',
            list(patients.index[patients >= RARE_BELOW]),
        )
    if len(stated) > 1 and not positive:
        question = Question("binary" if len(stated) == 2 else "multiclass", stated)
    else:
        question = settle_question(rows, heading=found.heading, positive=positive)
        if recipe:
            *_, last = question.classes.items()
            question = Question("binary", dict([(names[0], recipe[names[0]]), last]))
    labelled = rows[rows["label"] != ""]
    targets = class_targets(labelled["label"], question.classes, question.task)
    return (
        question,
        targets.groupby(labelled["patient_id"]).any().sum(),
        unnamed_labels(rows, question),
    )


def _with_patients(found: Suggestion) -> pd.DataFrame:
    """Rows stand in for patients, unless a label is rare enough for the files' ids to matter."""
    rows = found.labelled
    unnamed = rows["patient_id"].eq("")
    rows = rows.assign(patient_id=rows["patient_id"].mask(unnamed, rows.index.astype(str)))
    source = Source(**found.source)
    in_doubt = count_patients(rows).between(RARE_BELOW, MOST_ROWS_OF_TWO_PATIENTS).any()
    if not (in_doubt and unnamed.any()):
        return rows
    # Importing the decoders takes longer than all the rest, so it waits until here.
    from cxrflow.data.sources.ingest import ingest
    from cxrflow.data.store import ImageStore

    with TemporaryDirectory(prefix="cxrflow-init-") as folder:
        settings = DataSettings(sources={"data": source}, date_order="day_first")
        manifest = ingest(settings, Path.cwd(), ImageStore(Path(folder), 32))
    usable = manifest[manifest["excluded"].eq("")]
    return rows if usable.empty else usable
