"""The candidate against the model in staging, on validation patients that neither trained on."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from cxrflow.audit import gate
from cxrflow.audit.finding import Finding
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.data.splits import NO_FOLD, VALIDATION
from cxrflow.data.store import ImageStore
from cxrflow.evaluation.decision import scored
from cxrflow.models.contents import BATCH
from cxrflow.serving.scorer import Scorer
from cxrflow.study import overlap as history
from cxrflow.study.layout import Study
from cxrflow.study.results import read_decision, read_served
from cxrflow.tracking.registry import download

TRAINED = -1


def against_staging(study: Study, version: str) -> Finding:
    with TemporaryDirectory() as scratch:
        uri = f"models:/{study.params.name}/{version}"
        staged = Scorer(download(study.tracker, uri, Path(scratch)))
    decision = read_decision(study)
    candidate = read_served(study, VALIDATION)
    theirs = staged.predictor.contents
    if _question(theirs.task, theirs.classes) != _question(decision.task, decision.classes):
        return gate.incomparable(version, "it has other classes")
    if staged.seen is None:
        return gate.incomparable(version, "it carries no fingerprints")

    # Any picture of a patient gives them away, even one that the cohort's rules now leave out.
    cohort = pd.read_parquet(study.cohort, columns=["file_hash", "pixel_hash", "patient_group"])
    rows = cohort[
        cohort.patient_group.isin(candidate.rows.patient_group) & (cohort.pixel_hash != "")
    ]
    seen = TrainingFingerprints.join([staged.seen, *history.reused_fingerprints(study)])
    folds = untrained_folds(
        candidate.rows, rows.patient_group, seen, history.fingerprints_of(study, rows)
    )
    candidate, folds = candidate.take(folds != TRAINED), folds[folds != TRAINED]
    with TemporaryDirectory(dir=study.out) as scratch:
        store = ImageStore(study.store, staged.size)
        if staged.size != study.params.data.size:  # Only ingest changes the study's own store.
            store = ImageStore(Path(scratch), staged.size)
            store.add([study.root / path for path in candidate.rows.path])
        scores = np.zeros(candidate.scores.shape)
        for fold in np.unique(folds).tolist():
            files = candidate.rows.file_hash[folds == fold].tolist()
            scores[folds == fold] = _scores(staged, fold, store, files)
    return gate.check_against_staged(candidate, scores, version, study.params.gate, folds)


def untrained_folds(
    rows: pd.DataFrame, patients: pd.Series, seen: TrainingFingerprints, prints: np.ndarray
) -> np.ndarray:
    """For each of `rows`, the fold of a model whose members did not train on that patient.

    `NO_FOLD` stands for the whole model, and `TRAINED` for no part of it. `prints` are of all the
    pictures of these `patients`, and `seen` of the model's.
    """
    found = seen.find(prints)
    trained = np.append(seen.trained, False)[found]
    known = pd.Series(seen.folds[found[trained]], patients[trained], int).groupby(level=0)
    one_fold = (known.nunique() == 1) & (known.min() != NO_FOLD)
    # A new patient gets one fold's members too, if that is all that the candidate's score is from.
    count = int(seen.folds.max(initial=0))
    new = ((rows.fold - 1) % count + 1).where(rows.fold != NO_FOLD, NO_FOLD) if count else NO_FOLD
    return rows.patient_group.map(known.min().where(one_fold, TRAINED)).fillna(new).to_numpy(int)


def _scores(staged: Scorer, fold: int, store: ImageStore, files: list[str]) -> np.ndarray:
    """The scores of one fold's members or, for `NO_FOLD`, of the whole model."""
    predictor = staged.predictor.of_fold(fold) if fold else staged.predictor
    batches = store.batches(files, BATCH, "scoring batches")
    raw = np.concatenate([predictor(pixels).probabilities for pixels in batches], axis=-2)
    if decision := staged.outputs.decision:
        return decision.scores(raw, [fold] * len(files) if fold else None)
    return scored(raw, predictor.contents.task)


def _question(task: str, classes: Sequence[str]) -> list[str]:
    return [task, *map(str.lower, classes)]
