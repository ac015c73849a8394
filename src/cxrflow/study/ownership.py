"""DVC empties a stage's outputs before it runs, so nothing of the user's may lie among them.

A file there is cxrflow's if a stage of this copy wrote it, or if dvc.lock lists it.
"""

import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.digest import FILE_MANAGERS
from cxrflow.errors import InputError
from cxrflow.log import log
from cxrflow.study.layout import TEMPLATE, Study

DOCUMENTS = {".csv", ".html", ".png", ".svg", ".txt"}
"""What people open and edit. Any other file that has changed was damaged, and is made again."""
LITTER = re.compile(rf"{FILE_MANAGERS.pattern}|~\$.*|\.~lock\..*|\.\d+\.partial\..*")
SHOWN = 5
Files = dict[str, str]
"""By its path in the study, a document's MD5 (as DVC has it), or "" for any other file."""


def outputs_in(dvc_yaml: Path) -> dict[str, list[str]]:
    """Each stage's outputs."""
    return {
        name: [
            entry if isinstance(entry, str) else next(iter(entry))
            for entry in (*stage.get("outs", ()), *stage.get("metrics", ()))
        ]
        for name, stage in _stages(dvc_yaml).items()
    }


@cache
def own_outputs() -> dict[str, list[str]]:
    return outputs_in(TEMPLATE / "dvc.yaml")


@contextmanager
def guarded(study: Study, stage: str) -> Iterator[None]:
    """Stop if a user's file lies among any stage's outputs, then note what this stage writes."""
    found, foreign = keep_edits(study)
    if foreign:
        more = f" and {len(foreign) - SHOWN:,} more" * (len(foreign) > SHOWN)
        raise InputError(
            "foreign_file",
            f"The pipeline did not write {', '.join(foreign[:SHOWN])}{more} as found, and a run "
            "would replace what is in that place. Move your files out of it, or delete them, and "
            "run `dvc repro`. If you have just changed commits, run `dvc checkout`.",
        )
    writes = own_outputs()[stage] + ["out/placed"] * (stage == "stamp")  # It migrates the split.
    write_json(study.written, {"files": found, "running": writes})
    try:
        yield
    finally:
        write_json(study.written, {"files": found | _files(study, writes), "running": []})


def keep_edits(study: Study) -> tuple[Files, list[str]]:
    """Copy edited results to out/edited. Returns all the outputs' files, and the user's own."""
    ledger: dict[str, Any] = {"files": {}, "running": []}
    with suppress(FileNotFoundError, ValueError):
        ledger = read_json(study.written)
    # What a killed stage left behind is its own.
    written = ledger["files"] | _files(study, ledger["running"])
    found = _files(study, [out for outs in own_outputs().values() for out in outs])
    locked = {} if found.items() <= written.items() else _locked(study)
    foreign = []
    for name, md5 in sorted(found.items() - written.items() - locked.items()):
        file = study.root / name
        # The manuscript's files are there to be edited, so an edited one is the user's own work.
        if file.parent == study.manuscript or not (name in written or name in locked):
            foreign.append(name)
            continue
        copy = study.edited / f"{file.stem}-{md5[:8]}{file.suffix}"
        with writing(copy) as scratch:
            shutil.copyfile(file, scratch)
        log.info(f"{name} has been edited, and is written anew. Your version is kept in {copy}.")
    return found, foreign


def _files(study: Study, outputs: Iterable[str]) -> Files:
    found = {}
    for output in map(study.root.joinpath, outputs):
        for file in filter(Path.is_file, [output, *output.rglob("*")]):
            name = file.relative_to(study.root)
            if not any(map(LITTER.fullmatch, name.parts)):
                found[name.as_posix()] = _md5(file) if file.suffix in DOCUMENTS else ""
    return found


def _md5(file: Path) -> str:
    return hashlib.md5(file.read_bytes(), usedforsecurity=False).hexdigest()


def _locked(study: Study) -> Files:
    """The files that `dvc pull` or `dvc checkout` would put there."""
    if not study.dvc_lock.exists():
        return {}
    from dvc.config import Config

    settings = Config(str(study.root / ".dvc"), validate=False)
    objects = Path(settings.get("cache", {}).get("dir") or study.root / ".dvc/cache", "files/md5")
    hashes = {}
    for out in (out for stage in _stages(study.dvc_lock).values() for out in stage.get("outs", ())):
        path, md5 = out["path"], out.get("md5", "")
        hashes[path] = md5
        if md5.endswith(".dir") and (listing := objects / md5[:2] / md5[2:]).exists():
            hashes |= {f"{path}/{file['relpath']}": file["md5"] for file in read_json(listing)}
    return {name: md5 if Path(name).suffix in DOCUMENTS else "" for name, md5 in hashes.items()}


def _stages(file: Path) -> dict[str, Any]:
    return (YAML(typ="safe").load(file) or {}).get("stages", {})
