"""Registered models that a study builds on, from its own registry or another study's."""

from pathlib import Path

from cxrflow.atomic import writing
from cxrflow.digest import digest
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
    folder = study.store / "imported" / digest(reference)
    with writing(folder) as scratch:
        download(tracker, uri, scratch)
    return folder / "model"
