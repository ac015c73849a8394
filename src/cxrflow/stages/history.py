"""The pictures in a model's history: this study's, and those of the models it builds on."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.atomic import remove
from cxrflow.audit.overlap import split_mark
from cxrflow.data.fingerprints import fingerprints
from cxrflow.data.phases import read_phase
from cxrflow.data.seen import Seen
from cxrflow.data.store import ImageStore
from cxrflow.models.contents import SEEN
from cxrflow.stages.imported import fetched
from cxrflow.stages.study import Study


def inherit(study: Study, references: Iterable[str], file: Path, *, unknown: bool = False) -> None:
    """Keep what fetched models have seen among a stage's outputs, and say at once if it leaks.

    With `unknown`, weights also come from a file, which says nothing of what it has seen.
    """
    parts = [Seen.read(fetched(study, each) / SEEN) or Seen.unknown() for each in references]
    parts += [Seen.unknown()] * unknown
    if not parts:
        return remove(file)
    seen = Seen.join(parts)
    seen.write(file)
    rows = pd.read_parquet(study.radiographs).query("split != 'train'")
    if count := int(met(seen, prints_of(study, rows), rows.split).sum()):
        print(
            f"A reused model has seen {count:,} of this study's validation and test pictures, so "
            "the overlap audit will refuse the result. Set split.keep to its study's split.csv.",
            flush=True,
        )


def inherited(study: Study) -> list[Seen]:
    return [seen for file in (study.crop_history, study.train_history) if (seen := Seen.read(file))]


def prints_of(study: Study, rows: pd.DataFrame) -> np.ndarray:
    files, entries = np.unique(rows.file_hash.to_numpy(str), return_inverse=True)
    return fingerprints(ImageStore(study.store, study.params.data.size), files.tolist())[entries]


def met(seen: Seen, prints: np.ndarray, sides: pd.Series) -> np.ndarray:
    """Test pictures that were seen at all, and other pictures that were trained on."""
    test, found = (sides == "test").to_numpy(), np.zeros(len(prints), bool)
    found[test], found[~test] = seen.find(prints[test]) >= 0, seen.trained_on(prints[~test])
    return found


def seen_by(study: Study, phases: Sequence[str], *, chosen: bool) -> Seen:
    """By the U-Net and these phases. With `chosen`, validation pictures guided a choice."""
    rows = pd.read_parquet(
        study.radiographs, columns=["file_hash", "source", "mask", "split", "patient_id"]
    )
    outlined = (rows.source == study.params.segment.source) & (rows["mask"] != "")
    parts = [rows[outlined & (rows.split == "train")]]
    parts += [read_phase(study.phase_file(phase)).rows[rows.columns] for phase in phases]
    used = pd.concat(parts).query("split == 'train' or (@chosen and split == 'validation')")
    trained = (used.split == "train").to_numpy()
    own = Seen.of(prints_of(study, used), trained, split_mark(rows))
    earlier = inherited(study) if phases else filter(None, [Seen.read(study.crop_history)])
    return Seen.join([own, *earlier])
