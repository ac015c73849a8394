"""Put what DVC cannot watch into files that it can: code, outside files and the two stores."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from cxrflow.atomic import write_text
from cxrflow.data.sources.layouts import source_files
from cxrflow.data.store.file_hashes import file_stamp
from cxrflow.digest import digest, digest_code, digest_files
from cxrflow.errors import InputError
from cxrflow.identity import folder_identity
from cxrflow.study.history.files import keep_pulled_files
from cxrflow.study.history.registry import Registry
from cxrflow.study.imported import splits_beside
from cxrflow.study.layout import TEMPLATE, Study
from cxrflow.study.ownership import outputs_in, own_outputs
from cxrflow.study.results import params_mark
from cxrflow.study.split_history import adopt_split

PACKAGES = ("data", "models", "training", "stats", "localization", "audit", "report", "tracking")


def run(study: Study) -> None:
    params = study.params
    _require_this_release(study)
    files = (f for source in params.data.sources.values() for f in source_files(source, study.root))
    boxes = _contents(study, "localize.boxes", params.localize.boxes)
    stamps = {f"{package}-code": digest_code(package) for package in PACKAGES} | {
        "stages-code": digest(*map(digest_code, ("stages", "study", "evaluation", "serving", "."))),
        "sources": digest(_listing(files), folder_identity(study.store)),
        "kept-split": _contents(study, "split.keep", [params.split.keep]),
        "weights": _contents(study, "a backbone's weights", params.train.files),
        "calls": _contents(study, "evaluate.calls", [params.evaluate.calls]),
        "splits": _contents(study, "audit.splits", [*params.audit.splits, *splits_beside(study)]),
        "boxes": boxes,
        "test-boxes": digest(params.split.annotated_to_test and [boxes, params.localize.labels]),
        # DVC cannot watch a key that params.yaml may leave out.
        "input-size": str(params.train.largest),
        "sealed": str(params.evaluate.sealed),
        # DVC is blind to the order of keys, and fails on keys that mix numbers and text.
        "data": digest(params.data.model_dump_json()),
        "cohort": digest(params.cohort.model_dump_json()),
        "phases": digest([phase.model_dump_json() for phase in params.phases]),
        "decision": digest(params.decision.model_dump_json()),
        "params": params_mark(study),
        # This also makes the store, once and first: processes that race to make it crash.
        "mlflow": study.tracker.identity,
    }
    for name, stamp in stamps.items():
        write_text(study.stamps / name, stamp)
    adopt_split(study)
    keep_pulled_files(study)
    (registry := Registry.open(study)).claim()
    registry.drop_stale_verdict()
    # dvc.yaml depends on data/, even in a study whose radiographs are elsewhere.
    if not study.data.exists() and not study.data.with_suffix(".dvc").exists():
        write_text(study.data / "README.txt", "Files here can be versioned with `dvc add data`.\n")


def _require_this_release(study: Study) -> None:
    theirs = outputs_in(study.dvc_yaml) if study.dvc_yaml.exists() else own_outputs()
    if any(set(outs) - set(theirs.get(stage, ())) for stage, outs in own_outputs().items()):
        raise InputError(
            "old_pipeline",
            "This study's dvc.yaml is from another release of cxrflow. Replace it, and run this "
            f"again: cp {shlex.quote(str(TEMPLATE / 'dvc.yaml'))} dvc.yaml",
        )


def _listing(files: Iterable[Path]) -> list[str]:
    """Sizes and times, not contents: ingest hashes what changed, and that decides the rest."""
    return sorted(os.fsdecode(file_stamp(file)) for file in files)


def _contents(study: Study, key: str, names: Iterable[str | Path | None]) -> str:
    files = [study.root / name for name in names if name]
    for file in files:
        if not file.exists():
            raise InputError(
                "missing_file", f"params.yaml: {key} names {file}, which is not there."
            )
    return digest(*map(digest_files, files))
