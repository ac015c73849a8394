"""The pictures in a model's history: this study's, and those of the models it builds on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.atomic import remove
from cxrflow.audit.overlap import split_mark
from cxrflow.data.cohort.phases import read_phase
from cxrflow.data.duplicates.fingerprints import fingerprints
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.data.store import ImageStore
from cxrflow.log import log
from cxrflow.models.contents import SEEN
from cxrflow.study.imported import fetched
from cxrflow.study.layout import Study


def inherit(study: Study, references: Iterable[str], file: Path, *, unknown: bool = False) -> None:
    """Keep what fetched models have seen among a stage's outputs, and say at once if it leaks.

    With `unknown`, weights also come from a file, which says nothing of what it has seen.
    """
    parts = [
        TrainingFingerprints.read(fetched(study, each) / SEEN) or TrainingFingerprints.unknown()
        for each in references
    ]
    parts += [TrainingFingerprints.unknown()] * unknown
    if not parts:
        return remove(file)
    seen = TrainingFingerprints.join(parts)
    seen.write(file)
    rows = pd.read_parquet(study.radiographs).query("split != 'train'")
    if count := int(met(seen, prints_of(study, rows), rows.split).sum()):
        log.info(
            f"A reused model has seen {count:,} of this study's validation and test pictures, so "
            "the overlap audit will refuse the result. Set split.keep to its study's split.csv."
        )


def inherited(study: Study) -> list[TrainingFingerprints]:
    return [
        seen
        for file in (study.crop_history, study.train_history)
        if (seen := TrainingFingerprints.read(file))
    ]


def prints_of(study: Study, rows: pd.DataFrame) -> np.ndarray:
    files, entries = np.unique(rows.file_hash.to_numpy(str), return_inverse=True)
    return fingerprints(ImageStore(study.store, study.params.data.size), files.tolist())[entries]


def met(seen: TrainingFingerprints, prints: np.ndarray, sides: pd.Series) -> np.ndarray:
    """Test pictures that were seen at all, and other pictures that were trained on."""
    test, found = (sides == "test").to_numpy(), np.zeros(len(prints), bool)
    found[test], found[~test] = seen.find(prints[test]) >= 0, seen.trained_on(prints[~test])
    return found


def seen_by(study: Study, phases: Sequence[str], *, chosen: bool) -> TrainingFingerprints:
    """By the U-Net and these phases. With `chosen`, validation pictures guided a choice."""
    rows = pd.read_parquet(
        study.radiographs, columns=["file_hash", "source", "mask", "split", "patient_id"]
    )
    outlined = (rows.source == study.params.segment.source) & (rows["mask"] != "")
    parts = [rows[outlined & (rows.split == "train")]]
    parts += [read_phase(study.phase_file(phase)).rows[rows.columns] for phase in phases]
    used = pd.concat(parts).query("split == 'train' or (@chosen and split == 'validation')")
    trained = (used.split == "train").to_numpy()
    own = TrainingFingerprints.of(prints_of(study, used), trained, split_mark(rows))
    earlier = (
        inherited(study)
        if phases
        else filter(None, [TrainingFingerprints.read(study.crop_history)])
    )
    return TrainingFingerprints.join([own, *earlier])
