"""What the training stages read from a study, as the objects that `training` takes."""

from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.config import REGISTERED
from cxrflow.data.cohort.phases import Phase, read_phase
from cxrflow.data.images.masks import MaskStore
from cxrflow.data.splits import SPLITS
from cxrflow.data.store import ImageStore
from cxrflow.digest import digest_files
from cxrflow.errors import InputError
from cxrflow.models.contents import ModelManifest, member_file
from cxrflow.study.imported import import_model
from cxrflow.study.layout import Study
from cxrflow.training.examples import Examples
from cxrflow.training.jobs import Start
from cxrflow.training.plan import PhaseDatasets, Planner

CORNERS = ["left", "top", "right", "bottom"]


def examples(
    study: Study,
    rows: pd.DataFrame,
    targets: np.ndarray,
    boxes: np.ndarray | None = None,
    masks: MaskStore | None = None,
) -> Examples:
    columns = (rows[name].to_numpy(str) for name in ("file_hash", "pixel_hash", "patient_group"))
    files, pictures, patients = columns
    store = ImageStore(study.store, study.params.data.size)
    return Examples(store, files, pictures, patients, targets, boxes, masks)


def crops(study: Study, file_hashes: pd.Series | pd.Index) -> np.ndarray | None:
    boxes = pd.read_parquet(study.boxes).set_index("file_hash")
    return boxes.loc[file_hashes, CORNERS].to_numpy() if len(boxes) else None


def masked_examples(study: Study, side: str) -> Examples:
    """The radiographs on one side of the split that have a lung mask in `segment.source`."""
    rows, settings = pd.read_parquet(study.radiographs), study.params.segment
    rows = rows[(rows.source == settings.source) & (rows["mask"] != "") & (rows.split == side)]
    masks = MaskStore(study.store, settings.size)
    keys = np.array(
        [
            masks.add([study.root / file for file in files.split("|")], width / height)
            for files, width, height in zip(rows["mask"], rows.width, rows.height, strict=True)
        ],
        dtype=str,
    )
    return examples(study, rows, keys, masks=masks)[keys != ""]


def phase_datasets(study: Study, phase: Phase, *, starts: bool = True) -> PhaseDatasets:
    data = read_phase(study.phase_file(phase.name))
    everything = examples(study, data.rows, data.targets, crops(study, data.rows.file_hash))
    train, validation, test = (everything[(data.rows.split == side).to_numpy()] for side in SPLITS)
    registered = phase.start.startswith(REGISTERED)
    after = None if registered or phase.start == "imagenet" else phase.start
    backbones = [backbone.name for backbone in study.params.train.backbones]
    imported = {
        name: _imported(study, phase.start.replace("{backbone}", name))
        for name in (backbones if registered and starts else [])
    }
    return PhaseDatasets(
        phase.name, data.task, data.classes, train, validation, test, after, imported
    )


def planner(study: Study, root: Path) -> Planner:
    settings = study.params.train
    initial = {each.name: _initial(study, each.weights) for each in settings.backbones}
    return Planner(settings, initial, root)


def _initial(study: Study, weights: str) -> Start:
    if weights in ("imagenet", "random"):
        return Start(weights, weights, weights)
    return Start("file", digest_files(study.root / weights), str(study.root / weights))


def _imported(study: Study, uri: str) -> Start:
    folder = import_model(study, uri)
    members, name = ModelManifest.read(folder).members, uri.partition("?")[0]
    if len(members) != 1:
        raise InputError("no_model", f"{name} is not one classifier. Name a phase's or a member.")
    file = member_file(folder, members[0])
    return Start(name, digest_files(file), network=file)
