"""The gate: put the registered ensemble in staging, or say why not."""

from dataclasses import asdict

from cxrflow.atomic import read_json, write_json
from cxrflow.audit import gate
from cxrflow.errors import InputError
from cxrflow.stages.results import require_audited
from cxrflow.stages.study import Study
from cxrflow.stats.finding import FAIL, PASS, Finding
from cxrflow.tracking import staging


def run(study: Study, override: str | None = None) -> None:
    require_audited(study)
    tracker, version = study.tracker, read_json(study.registered)["version"]
    if version not in (known := staging.versions(tracker)):
        raise InputError(
            "no_model",
            f"Version {version} of {tracker.name} has been deleted. `cxrflow promote` registers it "
            "again.",
        )
    now = staging.staged(tracker)
    present = str(now.version) if now else None
    sealed = study.params.evaluate.sealed or "auc" not in read_json(study.metrics)
    # One that is in staging is held to the version it replaced, so a second run says the same.
    rival = now.tags.get(staging.REPLACED) if now and present == version else present
    checks = [] if sealed else _checks(study, known, version, rival)
    failed = [check for check in checks if check.verdict == FAIL]
    failures = {one.name for one in (*failed, *_findings(study)) if one.verdict == FAIL}
    if not failed:
        override = None
    elif override:
        staging.excuse(tracker, version, override, failures)
    elif now and present == version:
        override = staging.excused(now, failures)
    promoted = not sealed and (not failed or override is not None)
    if promoted:
        staging.promote(tracker, version)
        present = version

    name, why = f"Version {version} of {tracker.name}", " ".join(one.figure for one in failed)
    if promoted:
        reason = f"{name} is in staging, as models:/{tracker.name}@{staging.STAGING}."
        reason += f" The gate was overridden. {why}" if failed else ""
    elif present == version and not sealed:
        reason = f"{name} no longer passes the gate. {why} It is in staging until you roll back."
    else:
        because = " while the test set is sealed." if sealed else f". {why}"
        reason = f"{name} is not promoted{because}"
        reason += f" Version {present} stays in staging." if present else ""
    staging.tag(tracker, version, {"gate": reason})
    write_json(
        study.promotion,
        {
            "promoted": promoted,
            "version": version,
            "reason": reason,
            "staging": present,
            "override": override,
            "checks": list(map(asdict, checks)),
        },
    )
    for check in checks:
        if (check.name, check.verdict) == (gate.RIVAL[0], PASS):
            print(check.figure)
    print(reason, *(one.advice for one in failed if not promoted))


def _findings(study: Study) -> list[Finding]:
    return [Finding(**fields) for fields in read_json(study.findings)]


def _checks(
    study: Study, known: staging.Versions, version: str, rival: str | None
) -> list[Finding]:
    checks = [
        gate.check_audits(_findings(study)),
        gate.check_floor(read_json(study.metrics)["auc"], study.params.gate),
    ]
    if staging.is_held(known, version):
        return [*checks, gate.held_back()]
    if rival not in known:
        return [*checks, gate.no_rival()]
    from cxrflow.stages.rival import against_staging  # It alone needs torch.

    return [*checks, against_staging(study, str(rival))]
