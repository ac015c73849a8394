"""Where a study's history is kept, so that it reaches a clone and outlasts a checkout.

Git carries .cxrflow/history.jsonl. DVC carries what is too large or too private for git: each
version's files and validation scores in out/versions, and who was in each test set in out/judged.
A checkout takes both back in time, so .cxrflow/local, which neither touches, has a copy of it all.
"""

import shutil
import uuid
from pathlib import Path

from filelock import FileLock

from cxrflow.atomic import write_text, writing
from cxrflow.audit.history import Created, History
from cxrflow.study.layout import Study


def load_history(study: Study) -> History:
    copies = (
        History.parse(file.read_bytes().splitlines(), file)
        for file in (study.history, study.local_history)
        if file.exists()
    )
    return History().merged(*(event for copy in copies for event in copy.events))


def save_history(study: Study, history: History) -> History:
    """Add these events to those on disk, and return them all."""
    with FileLock(study.local / "lock"):
        history = history.merged(*load_history(study).events)
        text = "".join(f"{line}\n" for line in history.lines())
        for file, content in {
            study.local / ".gitignore": "*\n",
            study.history.with_name(".gitattributes"): f"{study.history.name} merge=union\n",
            study.local_history: text,
            study.history: text,
        }.items():
            if not file.exists() or file.read_text("utf-8") != content:
                write_text(file, content)
    return history


def with_identity(history: History) -> History:
    return history if history.identities else history.add(Created, study=uuid.uuid4().hex)


def keep_pulled_files(study: Study) -> None:
    copy_missing(study.versions, study.local_versions)
    copy_missing(study.test_sets, study.local_test_sets)


def share_files(study: Study) -> None:
    copy_missing(study.local_versions, study.versions)
    copy_missing(study.local_test_sets, study.test_sets)


def copy_missing(source: Path, target: Path) -> None:
    """Each entry is named by its content and never changes, and is copied whole or not at all."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.glob("[!.]*/"):
        if not (target / entry.name).exists():
            with writing(target / entry.name) as scratch:
                shutil.copytree(entry, scratch)
