"""The history of a study that 0.3.0 built, from its MLflow tags and its ledger of test sets."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from cxrflow.atomic import write_text
from cxrflow.audit.finding import FAIL, Finding
from cxrflow.audit.history import History, Judged, Registered, Staged
from cxrflow.digest import digest_files
from cxrflow.errors import InputError
from cxrflow.records import Record
from cxrflow.study.history import versions as archive
from cxrflow.study.history.files import (
    copy_missing,
    keep_pulled_files,
    save_history,
    with_identity,
)
from cxrflow.study.layout import Study
from cxrflow.tracking import staging as store
from cxrflow.tracking.registry import download, download_evaluation

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

_LAST_RULE, _NEW_RULE = "!/params.yaml\n", "!/.cxrflow/\n"


def present_model(study: Study) -> Iterator[str]:
    """The digest of the ensemble in out/, if there is one."""
    if study.model.exists() and study.heat.exists():
        with TemporaryDirectory() as scratch:
            yield digest_files(archive.assemble_model(study, Path(scratch, "model")))


def with_earlier_release(study: Study, history: History) -> History:
    """`history`, with what a store that holds no copy of it says. It is read once, and saved."""
    before = history
    copy_missing(study.store / "judged", study.local_test_sets)
    keep_pulled_files(study)
    for mark in sorted(study.local_test_sets.glob("*/[!.]*.judged")):
        history = history.with_test_use(mark.stem, mark.parent.name)
    if not history.of(Registered, name=study.params.name):
        history = history.merged(*_from_tags(study).events)
    if history == before:
        return history
    _let_git_see_history(study.root / ".gitignore")
    return save_history(study, with_identity(history))


def _let_git_see_history(file: Path) -> None:
    """Only the list that `cxrflow init` wrote is added to."""
    rules = file.read_text("utf-8") if file.exists() else ""
    if _LAST_RULE in rules and _NEW_RULE not in rules:
        write_text(file, rules.replace(_LAST_RULE, _LAST_RULE + _NEW_RULE))


def _from_tags(study: Study) -> History:
    tracker, models = study.tracker, {}
    events: list[Registered | Judged | Staged] = []
    known = sorted(store.versions(tracker).values(), key=lambda version: int(version.version))
    held = [version for version in known if "held_by_rollback" in version.tags]
    for version in known:
        with suppress(InputError):  # Its files are gone.
            events += _events_of(study, version)
            models[str(version.version)] = events[-1].model
        if held and version is held[-1] and events:
            target = models.get(version.tags["held_by_rollback"].split()[-1], "")
            events.append(Staged(at=events[-1].at, name=tracker.name, model=target, by="rollback"))
    last = next((event.model for event in reversed(events) if isinstance(event, Staged)), "")
    if (staged := models.get(store.aliased(tracker) or "", "")) != last:
        events.append(Staged(at=events[-1].at, name=tracker.name, model=staged, by="hand"))
    # The tags tell the order and the day, but not the moment.
    moments = (event.at.replace(microsecond=number) for number, event in enumerate(events))
    return History(
        tuple(e.model_copy(update={"at": at}) for e, at in zip(events, moments, strict=True))
    )


def _events_of(study: Study, version: "ModelVersion") -> list[Registered | Judged | Staged]:
    tracker, tags = study.tracker, version.tags
    with TemporaryDirectory() as scratch:
        uri = f"models:/{version.name}/{version.version}"
        model = archive.keep_model(study, download(tracker, uri, Path(scratch)))
        run = tracker.client.get_run(str(version.run_id))
        evaluation = archive.keep_evaluation(
            study,
            download_evaluation(tracker, version, Path(scratch, "evaluation")),
            Record(str(run.info.run_name), run.data.params, run.data.metrics, key=model),
            {key: value for key, value in tags.items() if key.startswith("audit_")},
            version.description or "",
        )
    at = datetime.fromtimestamp(version.creation_timestamp / 1000, UTC)
    about: dict[str, Any] = {"at": at, "name": version.name, "model": model}
    weights = tags.get("cxrflow.candidate", model)
    events: list[Registered | Judged | Staged] = [
        Registered(**about, version=int(version.version), weights=weights, evaluation=evaluation)
    ]
    verdict, reason = tags.get("gate", ""), tags.get("override_reason", "")
    was_staged, excused = "cxrflow.replaced" in tags, tags.get("cxrflow.excused", "").split()
    refused = not was_staged or reason or "no longer passes" in verdict
    if was_staged or (verdict and "sealed" not in verdict):
        failed = [Finding("gate", "The gate", FAIL, "It was refused by cxrflow 0.3.0.")]
        checks, failures = (failed, excused or ["gate"]) if refused else ([], [])
        events.append(Judged(**about, inputs="", checks=checks, failures=failures))
    if was_staged:
        events.append(
            Staged(**about, by="override" if reason else "gate", reason=reason, excused=excused)
        )
    return events
