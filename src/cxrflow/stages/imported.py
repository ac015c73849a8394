"""Registered models that a study builds on, from its own registry or another study's."""

from pathlib import Path

import pandas as pd

from cxrflow.atomic import writing
from cxrflow.digest import digest
from cxrflow.errors import InputError
from cxrflow.stages.study import Study


def import_model(study: Study, reference: str) -> Path:
    """Fetch `models:/NAME/VERSION`, or with `?study=FOLDER` the one in that study's own store."""
    from cxrflow.tracking.registry import download
    from cxrflow.tracking.store import Tracker

    uri, _, elsewhere = reference.partition("?study=")
    tracker = study.tracker
    if elsewhere:
        other = Study(study.root / elsewhere)
        tracker = Tracker(other.params.name, other.database, other.artifacts, own=True)
        _refuse_leak(study, other, uri)
    folder = study.store / "imported" / digest(reference)
    with writing(folder) as scratch:
        download(tracker, uri, scratch)
    return folder / "model"


def _refuse_leak(study: Study, other: Study, uri: str) -> None:
    ours, theirs = (pd.read_parquet(each.radiographs) for each in (study, other))
    seen = ours.file_hash.isin(theirs.file_hash[theirs.split == "train"])
    leaked = ours.patient_group.isin(ours.patient_group[seen]) & (ours.split != "train")
    if leaked.any():
        raise InputError(
            "leak",
            f"{uri} was trained on {ours.patient_group[leaked].nunique()} of this study's "
            f"validation and test patients. Set split.keep to {other.split}, so that they stay in "
            "training.",
        )
