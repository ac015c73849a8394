"""Show every record in MLflow, and register the U-Net, each network and the ensemble."""

import shutil
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from cxrflow.atomic import read_json, write_json
from cxrflow.data.seen import Seen
from cxrflow.digest import digest, digest_files
from cxrflow.models.contents import CROPPER, HEAT, SEEN, WEIGHTS, Contents, member_file
from cxrflow.records import Record, flatten, read_records
from cxrflow.report.card import model_card
from cxrflow.report.facts import NOTICE
from cxrflow.stages.chapters import read_metrics
from cxrflow.stages.history import seen_by
from cxrflow.stages.report import gather
from cxrflow.stages.results import LEADING, digests, require_audited
from cxrflow.stages.study import Study
from cxrflow.tracking.registry import EVALUATION, register
from cxrflow.tracking.runs import publish
from cxrflow.tracking.staging import CANDIDATE


def run(study: Study) -> None:
    require_audited(study)
    tracker, name, served = study.tracker, study.params.name, Contents.read(study.model)
    versions: dict[str, dict[str, str]] = {}
    for stage in (study.segment, study.tune, study.train):
        for record in read_records(stage):
            run_id = publish(tracker, record)
            if record.params["kind"] in ("cropper", "pretraining", "member"):
                versions[record.name] = _register_network(study, stage, record, served, run_id)

    members = [versions[member] for member in served.members]
    tags = {f"member_{rank:02}": _uri(member) for rank, member in enumerate(members, 1)}
    tags |= {record.name: _uri(versions[record.name]) for record in read_records(study.segment)}
    run_id = publish(tracker, _ensemble_record(study, served, members), files=study.evaluation)
    tags |= {f"audit_{one['name']}": one["verdict"] for one in read_json(study.findings)}
    weights = [member_file(study.model, member) for member in served.members]
    tags |= {CANDIDATE: digest(sorted(map(digest_files, weights))), EVALUATION: run_id}
    card = model_card(gather(study))
    tracker.client.log_text(run_id, card, "model-card.md")
    tracker.client.log_artifacts(run_id, str(study.audit), "audit")
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(study.model, Path(scratch, "model"))
        shutil.copyfile(study.heat, folder / HEAT)
        version = register(tracker, name, folder, run_id, tags, card)
    for folder in (study.localization, study.agreement):
        if metrics := read_metrics(folder):
            facts = {"kind": folder.name, "parent": f"models:/{name}/{version}"}
            record = Record(folder.name, facts, metrics, key=digest_files(folder))
            publish(tracker, record, run_id, files=folder)
    write_json(study.registered, {"name": name, "version": version, "members": members})
    print(f"The ensemble is registered as version {version} of {name}, with each of its members.")


def _uri(model: dict[str, str]) -> str:
    return f"models:/{model['name']}/{model['version']}"


def _register_network(
    study: Study, stage: Path, record: Record, served: Contents, run_id: str
) -> dict[str, str]:
    """One network as a model of its own, with the study's lung crop before it."""
    facts, name = record.params, f"{study.params.name}-{record.name}"
    contents, files = Contents(served.stored_size, margin=served.margin), []
    if facts["kind"] != "cropper":
        contents = replace(
            contents, classes=facts["classes"], task=facts["task"], members=[record.name]
        )
        files = [stage / record.folder / WEIGHTS]
    tags = {key: facts[key] for key in ("kind", "phase", "parent")}
    with tempfile.TemporaryDirectory() as folder:
        contents.write(
            Path(folder), files, None if served.margin is None else study.model / CROPPER
        )
        _history(study, facts["phase"] if files else None).write(Path(folder, SEEN))
        version = register(study.tracker, name, Path(folder), run_id, tags, NOTICE)
    return {"name": name, "version": version}


@cache
def _history(study: Study, phase: str | None) -> Seen:
    """What a network has seen by the end of a phase or, without one, what the U-Net has."""
    names = [each.name for each in study.params.phases]
    phases = names[: names.index(phase) + 1] if phase else []
    return seen_by(study, phases, chosen=bool(study.params.tune.trials))


def _ensemble_record(study: Study, served: Contents, members: list[dict[str, str]]) -> Record:
    figures, marks = read_json(study.metrics), digests(study)
    validation = figures.pop("validation")
    figures.pop(LEADING, None)
    # MLflow sorts metrics by name, so this AUC comes first, in the same column as the members'.
    metrics = flatten(validation.pop("auc"), "auc_validation")
    metrics |= flatten(validation, "on_validation") | flatten(figures, "test")
    params = {
        "kind": "ensemble",
        "phase": study.params.phases[-1].name,
        "task": served.task,
        "classes": served.classes,
        "rule": served.rule,
        "parent": ", ".join(map(_uri, members)),
        "data_digest": marks["split"],
        "code_version": marks["code"],
    }
    numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
    key = digest(digest_files(study.model), digest_files(study.evaluation))
    return Record(f"ensemble-{read_json(study.candidates)['served']}", params, numbers, key=key)
