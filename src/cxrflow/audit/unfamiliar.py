"""Unfamiliar pictures: how many external radiographs are out of distribution."""

from cxrflow.audit.finding import FAIL, NOT_CHECKED, PASS, Outcome
from cxrflow.audit.inputs import AuditInputs

MAX_SHARE = 0.5


def audit_unfamiliar(inputs: AuditInputs) -> Outcome:
    if (flags := inputs.unfamiliar) is None:
        return Outcome(NOT_CHECKED, "The model has no out-of-distribution detector.")
    figure = f"{flags.sum():,} of {len(flags):,} radiographs are unlike the model's training data."
    if flags.mean() > MAX_SHARE:
        advice = "See predictions.csv: they may be inverted, other views or another population."
        return Outcome(FAIL, figure, advice)
    return Outcome(PASS, figure)
