"""The alias `staging`, and the tags that record how each version got it or lost it."""

from collections.abc import Set

from mlflow.entities.model_registry import ModelVersion

from cxrflow.errors import InputError
from cxrflow.tracking.store import Tracker

STAGING = "staging"
CANDIDATE = "cxrflow.candidate"
"""A hash of the members' weights, which other thresholds or heat maps leave alone."""
REPLACED = "cxrflow.replaced"
EXCUSED = "cxrflow.excused"
OVERRIDE, HELD = "override_reason", "held_by_rollback"
NOTHING = "none"
Versions = dict[str, ModelVersion]


def staged(tracker: Tracker) -> ModelVersion | None:
    found = tracker.client.search_registered_models(f"name = '{tracker.name}'")
    number = found[0].aliases.get(STAGING) if found else None
    return tracker.client.get_model_version(tracker.name, number) if number else None


def versions(tracker: Tracker) -> Versions:
    found = tracker.client.search_model_versions(f"name = '{tracker.name}'")
    return {str(version.version): version for version in found}


def tag(tracker: Tracker, version: str, tags: dict[str, str]) -> None:
    for key, value in tags.items():
        tracker.client.set_model_version_tag(tracker.name, version, key, value)


def excuse(tracker: Tracker, version: str, reason: str, failures: Set[str]) -> None:
    tag(tracker, version, {OVERRIDE: reason, EXCUSED: " ".join(sorted(failures))})


def excused(version: ModelVersion, failures: Set[str]) -> str | None:
    """The reason of an override that covered all these failures."""
    covered = failures <= set(version.tags.get(EXCUSED, "").split())
    return version.tags.get(OVERRIDE) if covered else None


def promote(tracker: Tracker, version: str) -> None:
    before = staged(tracker)
    if before is None or str(before.version) != version:
        tag(tracker, version, {REPLACED: str(before.version) if before else NOTHING})
        tracker.client.set_registered_model_alias(tracker.name, STAGING, version)


def is_held(known: Versions, version: str) -> bool:
    """Whether a rollback passed over this version, or another with the same weights."""
    own = _candidate(known[version])
    return any(HELD in each.tags and _candidate(each) == own for each in known.values())


def roll_back(tracker: Tracker, version: str | None) -> str:
    """Put back a version that has been in staging: by default, the one before the present one."""
    known, now = versions(tracker), staged(tracker)
    present = str(now.version) if now else None
    earlier = [n for n, each in known.items() if REPLACED in each.tags and n != present]
    version = version or (now.tags.get(REPLACED) if now else None)
    if version is None or version not in earlier:
        listed = f"Name one of {', '.join(sorted(earlier, key=int))}" if earlier else "None has"
        raise InputError(
            "no_model",
            f"A rollback goes to another version of {tracker.name} that has been in staging. "
            f"{listed}.",
        )
    for number, each in known.items():
        if _candidate(each) != _candidate(known[version]):
            tag(tracker, number, {HELD: f"to version {version}"})
        elif HELD in each.tags:
            tracker.client.delete_model_version_tag(tracker.name, number, HELD)
    tracker.client.set_registered_model_alias(tracker.name, STAGING, version)
    return version


def _candidate(version: ModelVersion) -> str:
    return version.tags.get(CANDIDATE, str(version.version))
