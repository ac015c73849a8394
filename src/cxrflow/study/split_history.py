"""The split history: the splits that a study has drawn, so that added data moves no patient.

A new draw would test on patients whom the settings were chosen on, and would leave few validation
patients on whom a candidate can be compared with the model in staging.

out/placed has a table for each way of drawing. Version 1 had the columns of out/split.csv alone.
Version 3 adds `fold`, and the number of `folds`; a study without folds stays at version 2.
"""

import hashlib
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError
from ruamel.yaml import YAML

from cxrflow.data.cohort.split import COLUMNS, SplitSettings, read_split
from cxrflow.data.cohort.split_history import HASHES, extend
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import NO_FOLD
from cxrflow.digest import digest
from cxrflow.errors import InputError
from cxrflow.study.layout import Study

WITHOUT_FOLDS, WITH_FOLDS = "2", "3"


def load_kept(study: Study) -> pd.DataFrame | None:
    """The table that `split.keep` names, if any."""
    if not study.params.split.keep:
        return None
    path = (study.root / study.params.split.keep).resolve()
    if path == study.split.resolve():
        raise InputError(
            "keep_is_output",
            "params.yaml, split.keep: DVC deletes out/split.csv before it splits again. Copy it "
            "(`dvc checkout out/split.csv` brings it back; then `cp out/split.csv kept-split.csv`) "
            "and name the copy.",
        )
    kept = read_split(path)
    return (
        kept if "fold" in kept and kept.fold.max() == study.params.split.folds else _no_folds(kept)
    )


def load_history(study: Study, kept: pd.DataFrame | None) -> pd.DataFrame | None:
    """The splits drawn under today's settings. A `kept` split outranks them once it changes."""
    file = _file(study, study.params.split)
    if not file.exists() and study.params.split.folds:
        # Folds replace the validation share, so whoever turns them on may well remove it.
        locked, _ = _locked(study)
        validation = (locked or study.params.split).validation
        file = _file(study, study.params.split.model_copy(update={"validation": validation}))
    if not file.exists():
        return None
    history = read_split(file)
    if "version" in history and not history.version.isin([WITHOUT_FOLDS, WITH_FOLDS]).all():
        raise InputError(
            "unknown_version", f"{file} was written by a later cxrflow. Upgrade cxrflow."
        )
    if "folds" not in history or history.folds.ne(str(study.params.split.folds)).any():
        history = _no_folds(history)
    if kept is None or ("kept" in history and history.kept.eq(_mark(kept)).all()):
        return history
    named = history.patient_id.isin(kept.patient_id) | history.image_id.isin(kept.image_id)
    return history[~named]


def save_history(
    study: Study, history: pd.DataFrame | None, cohort: pd.DataFrame, kept: pd.DataFrame | None
) -> None:
    """Add the rows of the cohort that have a `split`."""
    records = extend(history, cohort).assign(kept="" if kept is None else _mark(kept))
    _write(records, _file(study, study.params.split), study.params.split.folds)


def adopt_split(study: Study) -> None:
    """Bring the split of a study built by cxrflow 0.3 into its history.

    Call it before DVC deletes out/split.csv and the cohort, which has the pictures' hashes.
    """
    if _is_current(_file(study, study.params.split)):
        return
    # params.yaml may have been edited since, so dvc.lock says how the split was drawn.
    locked, outs = _locked(study)
    file = _file(study, locked) if locked else None
    if file is None or _is_current(file):
        return
    if file.exists():
        records = read_split(file)
    elif study.split.exists() and _md5(study.split) == outs[study.split]["md5"]:
        if _is_unpulled(study, outs):
            return  # The history is in the remote, and may hold more than this split.
        records = read_split(study.split)
    else:
        return
    if study.cohort.exists():
        keys = ["image_id", "patient_id"]
        records = records.merge(pd.read_parquet(study.cohort, columns=keys + HASHES), "left", keys)
    _write(records, file)


def require_unchanged(study: Study, split: Path) -> None:
    """In a clone that was not pulled, a new draw may stand only if it is the one in dvc.lock."""
    own = _file(study, study.params.split)
    if own.exists():
        return
    locked, outs = _locked(study)
    is_own = locked and _file(study, locked) == own
    if (_is_unpulled(study, outs) or is_own) and outs[study.split]["md5"] != _md5(split):
        raise InputError(
            "missing_file",
            "out/placed is missing, and a new draw would move patients from the splits that this "
            "study gave them. Run `dvc pull`, or without a remote `dvc checkout`. To draw everyone "
            "anew, delete dvc.lock.",
        )


def _file(study: Study, own: SplitSettings) -> Path:
    key: list[Any] = [own.test, own.validation, own.seed, own.minor_vendors]
    if own.kind != "patient" or own.keep or own.annotated_to_test:
        tested = str(own.hold_out or own.test_from or own.column).lower()
        key += [own.kind, tested, own.keep, own.annotated_to_test]
    return study.placed / f"{digest(*key)}.csv"


def _locked(study: Study) -> tuple[SplitSettings | None, dict[Path, Any]]:
    """The settings of the split in dvc.lock, and what that says of the stage's outputs."""
    lock = YAML(typ="safe").load(study.dvc_lock) if study.dvc_lock.exists() else None
    stage = (lock or {}).get("stages", {}).get("split", {})
    outs = {study.root / out["path"]: out for out in stage.get("outs", [])}
    params = stage.get("params", {}).get(study.params_file.name, {}).get("split")
    try:
        return SplitSettings(**params or {}) if study.split in outs else None, outs
    except ValidationError:
        return None, outs


def _is_unpulled(study: Study, outs: dict[Path, Any]) -> bool:
    """Whether dvc.lock lists files of the history, and none is here."""
    return bool(outs.get(study.placed, {}).get("nfiles")) and not any(study.placed.glob("*.csv"))


def _is_current(file: Path) -> bool:
    if not file.exists():
        return False
    with file.open("rb") as table:
        return b"version" in table.readline()


def _write(records: pd.DataFrame, file: Path, folds: int | None = None) -> None:
    table = records.reindex(columns=[*COLUMNS, *HASHES, "kept"]).assign(version=WITHOUT_FOLDS)
    if folds:
        fold = records.fold.fillna(NO_FOLD).astype(int).to_numpy()
        table = table.assign(version=WITH_FOLDS, fold=fold, folds=folds)
    write_table(table.sort_values(["image_id", "file_hash"]), file)


def _no_folds(records: pd.DataFrame) -> pd.DataFrame:
    """Folds that were drawn for another `split.folds` are drawn anew. The splits stand."""
    return records.drop(columns="fold", errors="ignore")


def _mark(kept: pd.DataFrame) -> str:
    return digest(sorted(kept[COLUMNS].to_numpy().tolist()))


def _md5(file: Path) -> str:
    return hashlib.md5(file.read_bytes(), usedforsecurity=False).hexdigest()
