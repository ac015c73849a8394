"""Look for leaks and shortcuts that could account for the result."""

from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.audit.battery import audit_shortcuts
from cxrflow.audit.finding import Finding
from cxrflow.audit.inputs import AuditInputs
from cxrflow.audit.overlap import audit_patients, audit_pictures, split_mark
from cxrflow.data.cohort.split import read_split
from cxrflow.data.duplicates.training_fingerprints import UNKNOWN, TrainingFingerprints
from cxrflow.data.sheets.table import write_table
from cxrflow.data.store import ImageStore
from cxrflow.localization.settings import MapChoice
from cxrflow.log import log
from cxrflow.models.predictor import Predictor
from cxrflow.study import overlap as history
from cxrflow.study.imported import splits_beside
from cxrflow.study.layout import Study
from cxrflow.study.results import phase_scores, read_decision, results_mark

ADVICE = "Set split.keep to the split.csv of the study that the reused model comes from."


def run(study: Study) -> None:
    params = study.params
    last = phase_scores(study, params.phases[-1].name)
    decision = read_decision(study)
    subject = AuditInputs(
        last.served(decision, params.evaluate.split),
        last.unscored("train"),
        Predictor(study.model),
        ImageStore(study.store, params.data.size),
        MapChoice.model_validate(read_json(study.heat)),
    )
    others, shortcuts = audit_shortcuts(subject)
    findings = [*_overlap(study, last.data.rows), *others]
    with writing(study.audit) as folder:
        write_json(folder / study.findings.name, list(map(asdict, findings)))
        write_json(folder / study.audited.name, results_mark(study))
        if len(shortcuts):
            write_table(shortcuts, folder / study.shortcuts.name)
    log.info("\n".join([*map(str, findings), "Wrote out/audit."]))


def _overlap(study: Study, rows: pd.DataFrame) -> Iterator[Finding]:
    held, used = rows[rows.split != "train"], pd.read_parquet(study.radiographs)
    # The study's own copies were matched by their pixels, which is surer than fingerprints.
    met, earlier = _shares(held, used, "picture").to_numpy(), history.inherited(study)
    marks = set[str]()
    if earlier:
        seen = TrainingFingerprints.join(earlier)
        met = met | history.met(seen, history.prints_of(study, held), held.split)
        marks = set(seen.splits)
    yield audit_pictures(met, whole=UNKNOWN not in marks, advice=ADVICE)

    # A study that was split anew no longer says whom its earlier model met.
    beside = [own for own in map(read_split, splits_beside(study)) if split_mark(own) in marks]
    splits = [*beside, *(read_split(study.root / path) for path in study.params.audit.splits)]
    splits = splits if study.params.audit.same_ids else []
    shared = _shares(held, pd.concat([used, *splits]), "patient_id")
    whole = marks <= set(map(split_mark, [used, *splits]))
    yield audit_patients(held, shared, whole=whole, advice=ADVICE, naming="in audit.splits")


def _shares(held: pd.DataFrame, used: pd.DataFrame, column: str) -> pd.Series:
    """Held-out rows that were trained on, and test rows that guided a choice."""
    trained, chosen = (used[column][used.split == side] for side in ("train", "validation"))
    return held[column].isin(trained) | (held[column].isin(chosen) & (held.split == "test"))
