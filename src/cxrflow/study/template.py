"""A new study, from the same files as the repository's own."""

import io
import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString as Quoted

from cxrflow.atomic import write_text
from cxrflow.audit.history import History
from cxrflow.config import Params, check_params
from cxrflow.data.cohort.first_question import first_question
from cxrflow.data.cohort.folds import fit_to_cohort
from cxrflow.data.cohort.question import Question
from cxrflow.data.cohort.unnamed_labels import describe_unnamed
from cxrflow.data.sources.layouts import Suggestion
from cxrflow.errors import InputError
from cxrflow.log import log
from cxrflow.study.history.files import save_history, with_identity
from cxrflow.study.layout import TEMPLATE, Study

FILES = ("dvc.yaml", "MLproject", "conda.yaml", ".dvc/config", ".dvc/.gitignore")
# What a study writes, or DVC empties, once it runs.
RESERVED = (
    "out",
    "mlruns",
    "mlflow.db",
    "dvc.lock",
    ".gitignore",
    ".dvcignore",
    ".dvc",
    ".cxrflow",
)
GITIGNORE = """\
# Sheets, exports and scores hold patients' data, so git sees only what is listed here.
/*
!/.cxrflow/
!/.dvc/
!/.dvcignore
!/.gitignore
!/*.dvc
!/MLproject
!/README.md
!/conda.yaml
!/dvc.lock
!/dvc.yaml
!/params.yaml
"""


def recipes() -> dict[str, Path]:
    return {file.stem: file for file in sorted((TEMPLATE / "pipelines").glob("*.yaml"))}


def create_study(
    root: Path, recipe: str, found: Suggestion, positive: Sequence[str] = ()
) -> Params:
    """Write the study and print its question. If it raises InputError, it has written nothing."""
    _require_free(root)
    if root.is_relative_to(Path(found.source["path"]).resolve()):
        raise InputError(
            "study_in_source", f"{root} is among the radiographs. Name a folder outside them."
        )
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    values = yaml.load(recipes()[recipe])
    question, patients, unnamed = first_question(
        found, positive, values["phases"][-1].get("classes")
    )
    _fill(values, root, found)
    _state(values["phases"][-1], question)
    split, resized = values["split"], ""
    if split.get("folds"):
        changes, resized = fit_to_cohort(
            patients, question.task, test=split["test"], folds=split["folds"]
        )
        split.update(changes)
    yaml.dump(values, text)
    params = check_params(YAML(typ="safe", pure=True).load(text.getvalue()), f"{recipe}.yaml")

    files = {name: (TEMPLATE / name).read_text("utf-8") for name in FILES}
    files["conda.yaml"] = files["conda.yaml"].replace("- .\n", f"- {json.dumps(_origin())}\n")
    files |= {".gitignore": GITIGNORE, ".dvcignore": "/mlruns\n"}
    if shutil.which("git"):  # `dvc exp run` and `dvc metrics diff` need a repository.
        subprocess.run(["git", "init", "--quiet", str(root)], check=True)
    else:
        files[".dvc/config.local"] = "[core]\n    no_scm = true\n"
    for name, content in (files | {"params.yaml": text.getvalue()}).items():
        write_text(root / name, content)
    save_history(Study(root), with_identity(History()))
    log.info(
        "\n".join(filter(None, [question.sentence(), describe_unnamed(unnamed, question), resized]))
    )
    return params


def _require_free(root: Path) -> None:
    """Refuse a folder in which a study would replace, delete or hide someone else's files."""
    if root.is_file():
        raise InputError("study_exists", f"{root} is a file. Name a new folder.")
    taken = [name for name in ("params.yaml", *FILES) if (root / name).exists()]
    for name in taken + [name for name in RESERVED if _holds_something(root / name)]:
        raise InputError("study_exists", f"{root} already has a {name}. Name a new folder.")
    if root.is_dir() and shutil.which("git"):
        tracked = subprocess.run(["git", "ls-files"], cwd=root, capture_output=True, check=False)
        if tracked.stdout:
            raise InputError(
                "study_exists",
                f"{root} has files that git tracks, and a study's .gitignore would hide new ones. "
                "Name a new folder.",
            )


def _holds_something(path: Path) -> bool:
    if path.is_dir():
        return any(path.iterdir())
    return path.is_symlink() or (path.exists() and path.stat().st_size > 0)


def _fill(values: Any, root: Path, found: Suggestion) -> None:
    """The user's data becomes the recipe's first source. What the recipe states, stands."""
    values["name"] = re.sub(r"[^\w.-]+", "-", root.name).strip(".-")[:100] or "study"
    source = dict(found.source)
    for key in source.keys() & {"path", "labels"}:
        if (path := Path(source[key]).resolve()).is_relative_to(root):
            source[key] = path.relative_to(root).as_posix()
    sources = values["data"]["sources"]
    sources[next(iter(sources))].update(source)
    cohort = values["cohort"]
    cohort.update({key: v for key, v in found.cohort.items() if v and cohort.get(key) is None})


def _state(phase: Any, question: Question) -> None:
    """Write the question into a phase, in quotes: to YAML, 1 is a number and no may be false."""
    renamed = dict(zip(phase.get("classes") or (), question.classes, strict=False))
    for source, caps in phase.get("cap", {}).items():
        phase["cap"][source] = {Quoted(renamed[name]): cap for name, cap in caps.items()}
    classes = {
        Quoted(name): CommentedSeq(map(Quoted, own)) for name, own in question.classes.items()
    }
    for labels in classes.values():
        labels.fa.set_flow_style()
    phase.update(task=question.task, classes=classes)


def _origin() -> str:
    """Where this cxrflow was installed from, for pip. The bare name could be a stranger's."""
    origin = json.loads(metadata.distribution("cxrflow").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return f"cxrflow @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    return f"cxrflow @ {origin['url']}" if origin else "PATH-TO-CXRFLOW"
