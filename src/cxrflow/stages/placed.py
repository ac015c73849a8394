"""The sides that a study has drawn so far, so that added data moves no patient.

A new draw would test on patients whom the settings were chosen on, and would leave few validation
patients on whom a candidate can be compared with the model in staging.
"""

import hashlib
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from cxrflow.data.split import COLUMNS, read_split
from cxrflow.data.table import write_table
from cxrflow.digest import digest
from cxrflow.errors import InputError
from cxrflow.stages.study import Study


def recall(study: Study, cohort: pd.DataFrame) -> pd.DataFrame | None:
    """An id that is gone was corrected, or its patient removed, so it places nobody."""
    if (earlier := _read(_file(study))) is None:
        return None
    known = earlier[earlier.patient_id.isin(cohort.patient_id)]
    return known if len(known) else None


def remember(study: Study, placed: pd.DataFrame) -> None:
    """Patients whom the cohort's rules now leave out keep their place too."""
    study.placed.mkdir(parents=True, exist_ok=True)
    if file := _file(study):
        rows = pd.concat([_read(file), placed])[COLUMNS].drop_duplicates("image_id", keep="last")
        write_table(rows.sort_values("image_id"), file)


def require_unchanged(study: Study, split: Path) -> None:
    """In a clone that was not pulled, a new draw may stand only if it is the one in dvc.lock."""
    if not _file(study) or any(study.placed.glob("*.csv")) or not study.dvc_lock.exists():
        return
    stages = (YAML(typ="safe").load(study.dvc_lock) or {}).get("stages", {})
    outs = {study.root / out["path"]: out for out in stages.get("split", {}).get("outs", [])}
    drawn = hashlib.md5(split.read_bytes(), usedforsecurity=False).hexdigest()
    if outs.get(study.placed, {}).get("nfiles") and outs[study.split]["md5"] != drawn:
        raise InputError(
            "missing_file",
            "out/placed is missing, and a new draw would move patients from the sides that this "
            "study gave them. Run `dvc pull`, or without a remote `dvc checkout`. To draw everyone "
            "anew, delete dvc.lock.",
        )


def _file(study: Study) -> Path | None:
    """One for each way of drawing. None where the user says who is tested."""
    own = study.params.split
    if own.kind != "patient" or own.keep or own.annotated_to_test:
        return None
    return study.placed / f"{digest(own.test, own.validation, own.seed, own.minor_vendors)}.csv"


def _read(file: Path | None) -> pd.DataFrame | None:
    return read_split(file) if file and file.exists() else None
