"""Readers' files, as a study takes them."""

import re
from collections.abc import Mapping
from typing import TypeVar

import pandas as pd

from cxrflow.data.annotations.gather import gather
from cxrflow.evaluation.files.calls import read_calls
from cxrflow.evaluation.readers import Readers
from cxrflow.evaluation.reading_set import blind_name
from cxrflow.evaluation.scored import Scored
from cxrflow.log import log
from cxrflow.study.layout import Study

T = TypeVar("T")
NAMELESS = re.compile(r"(simulated )?(reader|radiologist|r)?[ _-]?\d{1,3}|reader[ _-]\w", re.I)


def without_names(readers: Mapping[str, T]) -> dict[str, T]:
    """Results go to MLflow and the report, so readers' names become numbers."""
    if all(map(NAMELESS.fullmatch, readers)):
        return dict(readers)
    numbers = ", ".join(f"{name} is reader {number}" for number, name in enumerate(readers, 1))
    log.info(f"In the report, {numbers}")
    return {f"reader {number}": one for number, one in enumerate(readers.values(), 1)}


def read_reader_calls(study: Study, scored: Scored) -> Readers:
    """The calls in `evaluate.calls` on the scored radiographs, by readers without names."""
    if (path := study.params.evaluate.calls) is None:
        return {}
    known = pd.read_parquet(study.cohort, columns=["image_id"])["image_id"]
    if not (readers := read_calls(study.root / path, scored, known)):
        log.info(f"{path} has no call on a test radiograph, so there is no reader study.")
    return without_names(readers)


def read_annotations(study: Study) -> pd.DataFrame:
    """The boxes of `localize.boxes` in their files' pixels, with the file's hash as image_id.

    A reader may name a radiograph as any source does, or by the blind name it was exported under.
    """
    settings, rows = study.params.localize, pd.read_parquet(study.cohort)
    rows = rows.loc[rows.pixel_hash != "", ["image_id", "file_hash", "width", "height"]]
    images = pd.concat([rows, rows.assign(image_id=rows.image_id.map(blind_name))])
    paths = [study.root / path for path in settings.boxes]
    sized = images.astype({"width": float, "height": float})
    read = gather(paths, images=sized, labels=settings.labels)
    for row in read.readers.itertuples():
        log.info(
            f"{row.reader}: {row.read:,} read, {row.clear:,} of them clear; {row.boxes:,} boxes."
        )
    hashes = read.boxes["image_id"].map(images.set_index("image_id")["file_hash"])
    return read.boxes.assign(image_id=hashes).drop_duplicates()
