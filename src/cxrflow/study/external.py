"""A registered ensemble on another hospital's radiographs, with nothing fitted anew."""

from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from cxrflow.atomic import write_json, write_text
from cxrflow.audit.audits import run_audits
from cxrflow.audit.gate import check_floor
from cxrflow.audit.inputs import AuditInputs
from cxrflow.audit.leaks import external_leaks
from cxrflow.data.cohort.external import load_external_cohort
from cxrflow.data.cohort.flow import flow, write_excluded
from cxrflow.data.cohort.rules import CohortSettings
from cxrflow.data.sheets.spellings import labels_in
from cxrflow.data.sheets.table import write_table
from cxrflow.data.sources.settings import DataSettings
from cxrflow.data.splits import TEST
from cxrflow.data.store import ImageStore
from cxrflow.errors import InputError
from cxrflow.evaluation.candidates import calibration_note, threshold_rows
from cxrflow.evaluation.decision import Decision
from cxrflow.evaluation.predictions import as_served, predictions_sheet, unscored
from cxrflow.evaluation.results import Evaluation
from cxrflow.evaluation.tables import evaluate
from cxrflow.models.contents import BATCH
from cxrflow.report.facts import Facts
from cxrflow.report.figures.catalog import draw_figures
from cxrflow.report.manuscript import write_manuscript
from cxrflow.report.page import render
from cxrflow.serving.scorer import Scorer
from cxrflow.study.layout import Study
from cxrflow.tracking.registry import download, download_evaluation, find


def validate_externally(
    study: Study,
    uri: str,
    data: DataSettings,
    cohort: CohortSettings,
    split: pd.DataFrame | None,
    folder: Path,
) -> Facts:
    """Write the results to `folder`. `split` is the model's own, if its patient ids apply here."""
    version, settings = find(study.tracker.client, uri), study.params.evaluate
    with TemporaryDirectory(dir=folder.parent, prefix=".cxrflow-") as name:
        scratch = Path(name)
        scorer = Scorer(download(study.tracker, uri, scratch / "model"))
        if not (decision := scorer.outputs.decision):
            raise InputError("no_model", f"{uri} is one network. Name a study's ensemble.")
        internal = Evaluation.load(download_evaluation(study.tracker, version, scratch / "run"))
        store = ImageStore(scratch / "store", scorer.size)
        development = () if split is None else split.patient_id[split.split != TEST]
        external = load_external_cohort(
            data, cohort, store, *_question(study, decision), scorer.seen, development
        )
        rows = external.phase.rows
        files = rows.file_hash.tolist()
        raw, unfamiliar = scorer.score_stored(store, files), None
        if scorer.familiar:
            batches = store.batches(files, BATCH, "comparing with its training pictures")
            unfamiliar = np.concatenate(list(map(scorer.familiar.flags, batches)))
        scored = as_served(raw, decision, unscored(external.phase, settings))
        scored = replace(scored, rows=rows.drop(columns="split"))
        leaks = external_leaks(external.eligible, scorer.seen, split)
        audits, shortcuts = run_audits(
            AuditInputs(
                scored,
                None,
                scorer.predictor,
                store,
                scorer.choice,
                leaks,
                external=True,
                unfamiliar=unfamiliar,
            )
        )
    more = {"thresholds": list(threshold_rows(decision))}
    evaluation = evaluate(scored, split="external", more=more)
    evaluation.about.update(served=internal.about["served"], calibration=calibration_note(decision))
    floor = check_floor(evaluation.about["headline"]["auc"], study.params.gate)
    floor = replace(floor, advice=floor.advice and "Do not use the model on these patients.")
    findings = [floor, *audits]
    facts = Facts(
        title=f"{version.name}: external validation",
        evaluation=evaluation,
        figures=draw_figures(evaluation),
        flow=list(map(dict, flow(external.cohort, cohort))),
        audits=list(map(asdict, findings)),
        shortcuts=shortcuts if len(shortcuts) else None,
        registered={"name": version.name, "version": str(version.version), "members": []},
        internal=internal,
    )
    predictions = predictions_sheet(raw, decision, external.phase, [])
    if unfamiliar is not None:
        predictions["unfamiliar"] = unfamiliar.astype(int)
    write_table(predictions, folder / "predictions.csv")
    write_excluded(external.cohort, folder / "excluded.csv")
    figures = {"internal": internal.about["headline"], "audits": facts.audits}
    write_json(folder / "metrics.json", evaluation.about["headline"] | figures)
    write_text(folder / "report.html", render(facts))
    write_manuscript(facts, folder / "manuscript")
    return facts


def _question(study: Study, decision: Decision) -> tuple[str, dict[str, list[str]], set[str]]:
    """The task, each class's labels, and the labels whose meaning the study knows."""
    own = study.params.phases[-1].classes or {}
    same = [name.lower() for name in own] == [name.lower() for name in decision.classes]
    listed = [[label.lower() for label in labels] for labels in own.values()] if same else []
    taken = {label for labels in listed for label in labels}
    classes = {
        name: [*(listed[at] if same else []), *{name.lower()} - taken]
        for at, name in enumerate(decision.classes)
    }
    known = {label for labels in classes.values() for label in labels}
    if study.cohort.exists() and (same or not own):
        known |= labels_in(pd.read_parquet(study.cohort, columns=["label"]).label)
    return decision.task, classes, known
