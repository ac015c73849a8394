"""Pick the ensemble, and fit its calibration and thresholds, on validation data."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from cxrflow.atomic import write_json, write_text, writing
from cxrflow.data.cohort.phases import read_phase
from cxrflow.data.splits import HELD_OUT
from cxrflow.evaluation.decision import fit_decision
from cxrflow.log import log
from cxrflow.models.contents import BATCH, CROPPER, DECISION, FAMILIAR, SEEN, WEIGHTS, ModelManifest
from cxrflow.records import Record, read_records
from cxrflow.serving.familiarity import OutOfDistributionDetector
from cxrflow.study import inputs
from cxrflow.study.layout import Study
from cxrflow.study.overlap import training_fingerprints
from cxrflow.training.examples import Examples
from cxrflow.training.plan import PhaseDatasets
from cxrflow.training.scoring import read_features, read_scores
from cxrflow.training.selection import Ensemble, form_ensembles, require_varied, validation_metrics

MOST_DESCRIBED = 3000
FACTS = ("phase", "kind", "backbone", "cut", "parameters", "share_kept", "train_images")


def run(study: Study) -> None:
    params, records = study.params, {record.name: record for record in read_records(study.train)}
    last = inputs.phase_datasets(study, params.phases[-1], starts=False)
    scores = {
        name: np.concatenate(
            [read_scores(study.train / record.folder, split) for split in HELD_OUT]
        )
        for name, record in records.items()
    }
    count = len(last.validation)
    members = {n: scores[n][:count] for n, r in records.items() if r.params["kind"] == "member"}
    ensembles = form_ensembles(members, last.validation, last.task, params.ensemble)
    served = ensembles[0]
    combined = {ensemble.name: ensemble.combine(scores, last.task) for ensemble in ensembles}
    require_varied(combined[served.name][:count])
    _write_model(study, last, served, records, combined[served.name][:count])

    best = study.train / records[served.members[0]].folder
    features = [read_features(best, split, getattr(last, split)) for split in HELD_OUT]
    extra = combined | {"served": combined[served.name], "features": np.concatenate(features)}
    for phase in params.phases:
        own = {n: scores[n] for n, r in records.items() if r.params["phase"] == phase.name}
        _write_scores(study, phase.name, own | (extra if phase.name == last.name else {}))

    models = [_describe_network(record, records) for record in records.values()]
    models += [_describe_ensemble(each, last, combined[each.name][:count]) for each in ensembles]
    write_json(study.candidates, {"served": served.name, "models": models})
    log.info(
        f"Chose {served.name} on validation data. Wrote {study.model.relative_to(study.root)}."
    )


def _write_model(
    study: Study, last: PhaseDatasets, served: Ensemble, records: dict[str, Record], raw: np.ndarray
) -> None:
    params, cropped = study.params, study.cropper.exists()
    decision = fit_decision(
        last.validation.targets,
        raw,
        last.validation.patients,
        classes=last.classes,
        task=last.task,
        settings=params.decision,
    )
    margin = ModelManifest.read(study.cropper).margin if cropped else None
    contents = ModelManifest(
        params.data.size,
        last.classes,
        last.task,
        served.members,
        served.rule,
        served.weights,
        margin,
    )
    files = [study.train / records[name].folder / WEIGHTS for name in served.members]
    with writing(study.model) as folder:
        contents.write(folder, files, study.cropper / CROPPER if cropped else None)
        write_text(folder / DECISION, decision.model_dump_json(indent=1))
        training_fingerprints(study, [phase.name for phase in params.phases], chosen=True).write(
            folder / SEEN
        )
        OutOfDistributionDetector.fit(_some(last.train), _some(last.validation)).write(
            folder / FAMILIAR
        )


def _some(examples: Examples) -> Iterator[np.ndarray]:
    subsample = examples[examples.subsample(MOST_DESCRIBED)]
    return (picture for batch in subsample.batches(BATCH) for picture in batch.pixels())


def _write_scores(study: Study, phase: str, arrays: dict[str, Any]) -> None:
    rows = read_phase(study.phase_file(phase)).rows
    rows = rows.iloc[np.concatenate([np.flatnonzero(rows.split == split) for split in HELD_OUT])]
    names = {column: rows[column].to_numpy(str) for column in ("image_id", "split")}
    with writing(study.scores / f"{phase}.npz") as scratch:
        np.savez(scratch, **names, **arrays)


def _describe(**facts: Any) -> dict[str, Any]:
    return dict.fromkeys(["name", *FACTS, "rule", "members", "weights", "baseline"]) | facts


def _describe_network(record: Record, records: dict[str, Record]) -> dict[str, Any]:
    facts, baseline = record.params, f"{record.params['backbone']}-baseline"
    return _describe(
        **{key: facts[key] for key in FACTS},
        name=record.name,
        baseline=baseline if facts["kind"] == "member" and baseline in records else None,
        validation_auc=record.metrics["auc_validation"],
    )


def _describe_ensemble(
    ensemble: Ensemble, last: PhaseDatasets, scores: np.ndarray
) -> dict[str, Any]:
    auc = validation_metrics(scores, last.validation, last.task)["auc_validation"]
    return _describe(**asdict(ensemble), phase=last.name, kind="ensemble", validation_auc=auc)
