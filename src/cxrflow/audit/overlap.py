"""Overlap of pictures and of patients: the verdicts on the leaks that were found."""

from cxrflow.audit.finding import FAIL, NOT_CHECKED, PASS, Outcome
from cxrflow.audit.inputs import AuditInputs
from cxrflow.data.duplicates.training_fingerprints import UNKNOWN

USED = "had already been used to train or tune the model."


def audit_picture_overlap(inputs: AuditInputs) -> Outcome:
    leaked = inputs.leaks.by_picture
    figure = f"{leaked.sum():,} of {len(leaked):,} held-out radiographs {USED}"
    if leaked.any():
        return Outcome(FAIL, figure, _advice(inputs))
    if UNKNOWN in inputs.leaks.studies:
        figure += " Some of its weights came with no record of their training radiographs."
        advice = "Make sure that those weights were trained on none of these patients."
        return Outcome(NOT_CHECKED, figure, advice)
    return Outcome(PASS, figure)


def audit_patient_overlap(inputs: AuditInputs) -> Outcome:
    leaks = inputs.leaks
    leaked, total = len(set(leaks.patient_groups[leaks.by_patient])), len(set(leaks.patient_groups))
    figure = f"{leaked:,} of {total:,} held-out patients {USED}"
    if leaked:
        return Outcome(FAIL, figure, _advice(inputs))
    if not leaks.studies <= leaks.compared:
        figure = "A model stores no patient ids, and a study that trained it supplied no split.csv."
        where = "in audit.splits"
        if inputs.external:
            where = "with --split, if the two hospitals use the same patient ids"
        return Outcome(NOT_CHECKED, figure, f"Name that study's split.csv {where}.")
    return Outcome(PASS, figure)


def _advice(inputs: AuditInputs) -> str:
    if inputs.external:
        return "Those patients were excluded. Others may overlap too: find an independent cohort."
    return "Set split.keep to the split.csv of the study that the reused model comes from."
