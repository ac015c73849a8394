"""The gate: put the registered ensemble in staging, or say why not."""

from dataclasses import asdict

import pandas as pd

from cxrflow.atomic import read_json, write_json
from cxrflow.audit import gate
from cxrflow.audit.finding import FAIL, PASS, Finding
from cxrflow.audit.history import Judged
from cxrflow.audit.reuse import Reuse, count_reuse
from cxrflow.data.cohort.phases import read_phase
from cxrflow.digest import digest, digest_code
from cxrflow.errors import InputError
from cxrflow.log import log
from cxrflow.report import history as wording
from cxrflow.study.history.files import share_files
from cxrflow.study.history.registry import Registry
from cxrflow.study.layout import Study
from cxrflow.study.results import require_audited, results_mark


def run(study: Study, override: str | None = None) -> None:
    require_audited(study)
    registry, version = Registry.open(study), read_json(study.registered)["version"]
    if (model := registry.model_of(version)) is None:
        raise InputError("no_model", f"Version {version} has been deleted. Run `dvc repro`.")
    sealed = study.params.evaluate.sealed or "auc" not in read_json(study.metrics)
    verdict = None if sealed else _meet_gate(registry, model, override)
    registry.save(registry.history)
    registry.publish()
    share_files(study)

    staging, numbers = registry.staging, registry.numbers()
    checks, excuse = (verdict.checks, staging.excuse(verdict)) if verdict else ([], None)
    promoted = bool(verdict and staging.model == model and (excuse or not verdict.failures))
    reason = wording.outcome(staging, model, verdict, numbers)
    write_json(study.judged, asdict(_reuse(registry, verdict)))
    write_json(
        study.promotion,
        {
            "promoted": promoted,
            "version": version,
            "reason": reason,
            "staging": numbers.get(staging.model),
            "override": excuse,
            "checks": list(map(asdict, checks)),
            "experiment": study.in_experiment,
            "history": wording.timeline(staging, numbers),
            "history_digest": registry.history.digest,
        },
    )
    for check in checks:
        if (check.name, check.verdict) == (gate.AGAINST_STAGED[0], PASS):
            log.info(check.figure)
    log.info(
        " ".join([reason, *(one.advice for one in checks if one.verdict == FAIL and not promoted)])
    )


def _meet_gate(registry: Registry, model: str, override: str | None) -> Judged:
    """The same inputs get the verdict that they got before, here or in a colleague's copy."""
    study, staging, experiment = registry.study, registry.staging, registry.study.in_experiment
    audits = [Finding(**fields) for fields in read_json(study.findings)]
    incumbent, held = staging.incumbent(model), staging.is_held(model)
    rules = study.params.gate.model_dump(), digest_code("audit")
    inputs = digest(results_mark(study), read_json(study.findings), rules, incumbent, held)
    if earlier := registry.history.of(Judged, name=staging.name, model=model, inputs=inputs):
        checks = earlier[-1].checks
    else:
        checks = [
            gate.check_audits(audits),
            gate.check_floor(read_json(study.metrics)["auc"], study.params.gate),
            gate.held_back() if held else _against(registry, incumbent),
        ]
    registry.history = staging.decide(
        model, inputs, checks, audits, experiment=experiment, override=override
    )
    return registry.staging.verdicts(model, experiment=experiment)[-1]


def _against(registry: Registry, incumbent: str) -> Finding:
    if not incumbent:
        return gate.no_staged_model()
    from cxrflow.study.history.staged_model import against_staging  # It alone needs torch.

    registry.restore_versions(needed=(incumbent,))
    registry.require_at_hand(incumbent, numbers := registry.numbers())
    return against_staging(registry.study, numbers[incumbent])


def _reuse(registry: Registry, verdict: Judged | None) -> Reuse:
    study = registry.study
    cohort = pd.read_parquet(
        study.cohort, columns=["patient_id", "patient_group", "file_hash", "pixel_hash"]
    )
    tested = read_phase(study.phase_file(study.params.phases[-1].name)).side("test").rows
    return count_reuse(
        registry.history, cohort, set(tested.patient_group), study.local_test_sets, verdict
    )
