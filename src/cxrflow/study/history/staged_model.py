"""The candidate against the model in staging, on validation patients new to both."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from cxrflow.audit import gate
from cxrflow.audit.finding import Finding
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.data.splits import VALIDATION
from cxrflow.data.store import ImageStore
from cxrflow.evaluation.decision import scored
from cxrflow.serving.scorer import Scorer
from cxrflow.study import overlap as history
from cxrflow.study.layout import Study
from cxrflow.study.results import read_decision, read_served
from cxrflow.tracking.registry import download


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
    trained = rows.patient_group[seen.trained_on(history.fingerprints_of(study, rows))]
    candidate = candidate.take(~candidate.rows.patient_group.isin(trained).to_numpy())
    with TemporaryDirectory(dir=study.out) as scratch:
        store = ImageStore(study.store, staged.size)
        if staged.size != study.params.data.size:  # Only ingest changes the study's own store.
            store = ImageStore(Path(scratch), staged.size)
            store.add([study.root / path for path in candidate.rows.path])
        raw = staged.score_stored(store, candidate.rows.file_hash.tolist())
    own = staged.outputs.decision
    scores = own.scores(raw) if own else scored(raw, theirs.task)
    return gate.check_against_staged(candidate, scores, version, study.params.gate)


def _question(task: str, classes: Sequence[str]) -> list[str]:
    return [task, *map(str.lower, classes)]
