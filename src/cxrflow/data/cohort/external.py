"""Another hospital's radiographs, as a cohort for a question that is already set."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import pandas as pd

from cxrflow.data.cohort.flow import SEEN
from cxrflow.data.cohort.phases import PhaseData, Task
from cxrflow.data.cohort.rules import CohortSettings, apply_rules, require_some
from cxrflow.data.cohort.selection import EXCLUSIONS, as_phase, classify
from cxrflow.data.duplicates.fingerprints import fingerprints
from cxrflow.data.duplicates.groups import with_groups
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.data.sheets.causes import exclude
from cxrflow.data.sheets.spellings import NO_FINDING, labels_in
from cxrflow.data.sources.faults import require_usable
from cxrflow.data.sources.ingest import ingest
from cxrflow.data.sources.settings import DataSettings
from cxrflow.data.splits import TEST
from cxrflow.data.store import ImageStore
from cxrflow.errors import InputError

LABELS_SHOWN = 8


@dataclass(frozen=True)
class ExternalCohort:
    cohort: pd.DataFrame
    """Every row that came in, with the cause of its exclusion."""
    eligible: pd.DataFrame
    """The rows that are scored unless the model has a `known_picture` or `known_patient`."""
    phase: PhaseData


def load_external_cohort(
    data: DataSettings,
    rules: CohortSettings,
    store: ImageStore,
    task: str,
    classes: dict[str, list[str]],
    known: set[str],
    training: TrainingFingerprints | None,
    training_ids: Collection[str],
) -> ExternalCohort:
    """The cohort, without patients who share a picture with `training` or are in `training_ids`."""
    manifest = ingest(data, Path.cwd(), store)
    require_usable(manifest, data.max_excluded, "what `cxrflow check` lists")
    cohort = apply_rules(manifest, rules)
    require_some(cohort)
    _require_known(cohort, known | (NO_FINDING if task == "multilabel" else set()), classes)

    cohort = with_groups(cohort, store).assign(split=TEST)
    files = cohort.file_hash[cohort.pixel_hash != ""].unique()
    found = files[training.find(fingerprints(store, files.tolist())) >= 0] if training else []
    cohort = cohort.assign(
        known_picture=cohort.file_hash.isin(found),
        known_patient=cohort.patient_id.isin(training_ids),
    )

    rows = cohort[cohort.excluded == ""]
    targets, causes = classify(rows, classes, cast(Task, task))
    for cause, words in EXCLUSIONS.items():
        exclude(
            cohort, causes.eq(cause).reindex(cohort.index, fill_value=False), cause, f"{words}."
        )
    # A picture that would not be scored is not counted, but it still shows who was trained on.
    shared = cohort.patient_group.isin(
        cohort.patient_group[cohort.known_picture | cohort.known_patient]
    )
    eligible = cohort[cohort.excluded == ""]
    by_picture = eligible.patient_group.isin(eligible.patient_group[eligible.known_picture])
    eligible = eligible.assign(
        known_patient=eligible.known_patient | (shared[eligible.index] & ~by_picture)
    )
    for cause, words in SEEN.items():
        exclude(cohort, shared, cause, f"{words}.")
    rows = cohort[cohort.excluded == ""]
    if not (targets.loc[rows.index].nunique() == 2).any():
        counts = ", ".join(f"{name} {n:,}" for name, n in targets.loc[rows.index].sum().items())
        gone = ", ".join(f"{c} {n:,}" for c, n in cohort.excluded.value_counts().items() if c)
        raise InputError(
            "one_class",
            f"An AUC needs radiographs with and without a class, and these are left: {counts}. "
            f"Left out, by cause: {gone or 'none'}. Check --value and --rule, or use `cxrflow "
            "predict` for scores alone.",
        )
    return ExternalCohort(cohort, eligible, as_phase("external", cast(Task, task), rows, targets))


def _require_known(cohort: pd.DataFrame, known: set[str], classes: Collection[str]) -> None:
    """A class that takes "every other label" must not swallow their word for the disease."""
    unknown = sorted(labels_in(cohort.label[cohort.excluded == ""]) - known)
    if unknown:
        raise InputError(
            "unknown_label",
            f"The model does not know the labels {', '.join(map(repr, unknown[:LABELS_SHOWN]))}. "
            f"Give each one of its classes ({', '.join(classes)}) with --value LABEL=CLASS, or "
            "leave it out with --value LABEL=",
        )
