"""Pick the ensemble, and fit its calibration and thresholds, on validation data."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.atomic import write_json, write_text, writing
from cxrflow.data.splits import HELD_OUT, VALIDATION
from cxrflow.evaluation.candidates import describe_candidates
from cxrflow.evaluation.decision import fit_decision
from cxrflow.evaluation.ensembles import Ensemble, form_ensembles, require_varied
from cxrflow.log import log
from cxrflow.models.contents import BATCH, CROPPER, DECISION, FAMILIAR, SEEN, WEIGHTS, ModelManifest
from cxrflow.records import read_records
from cxrflow.serving.familiarity import OutOfDistributionDetector
from cxrflow.study import inputs
from cxrflow.study.layout import Study
from cxrflow.study.overlap import training_fingerprints
from cxrflow.study.results import read_last_phase
from cxrflow.training.examples import Examples
from cxrflow.training.predictions import FEATURES, PREDICTIONS, scores_of

MOST_DESCRIBED = 3000


def run(study: Study) -> None:
    records = {record.name: record for record in read_records(study.train)}
    folders = {name: study.train / record.folder for name, record in records.items()}
    members = [name for name, record in records.items() if record.params["kind"] == "member"]
    networks = pd.concat(pd.read_parquet(folder / PREDICTIONS) for folder in folders.values())
    phase = read_last_phase(study)
    validation = phase.of_split(VALIDATION)

    ensembles = form_ensembles(networks, members, validation, study.params.ensemble)
    held_out = [phase.of_split(split) for split in HELD_OUT]
    combined = [one.predict(networks, split) for one in ensembles for split in held_out]
    predictions, served = pd.concat([networks, *combined]), ensembles[0]
    raw = scores_of(predictions, served.name, validation.rows.file_hash, phase.classes)
    require_varied(raw)

    _write_model(study, served, [folders[member] / WEIGHTS for member in served.members], raw)
    with writing(study.scores) as scratch:
        predictions.to_parquet(scratch)
    with writing(study.features) as scratch:
        shutil.copyfile(folders[served.members[0]] / FEATURES, scratch)
    models = list(describe_candidates(records, ensembles, predictions, validation))
    write_json(study.candidates, {"served": served.name, "models": models})
    log.info(
        f"Chose {served.name} on validation data. Wrote {study.model.relative_to(study.root)}."
    )


def _write_model(study: Study, served: Ensemble, files: list[Path], raw: np.ndarray) -> None:
    """`files` are the members' weights, and `raw` the ensemble's validation scores."""
    params, cropped = study.params, study.cropper.exists()
    last = inputs.phase_datasets(study, params.phases[-1], starts=False)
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
    with writing(study.model) as folder:
        contents.write(folder, files, study.cropper / CROPPER if cropped else None)
        write_text(folder / DECISION, decision.model_dump_json(indent=1))
        training_fingerprints(study, [phase.name for phase in params.phases], chosen=True).write(
            folder / SEEN
        )
        OutOfDistributionDetector.fit(
            _sample_pixels(last.train), _sample_pixels(last.validation)
        ).write(folder / FAMILIAR)


def _sample_pixels(examples: Examples) -> Iterator[np.ndarray]:
    subsample = examples[examples.subsample(MOST_DESCRIBED)]
    return (picture for batch in subsample.batches(BATCH) for picture in batch.pixels())
