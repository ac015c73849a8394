"""Weakest vendor or site: each vendor, site and source with enough patients, against the rest."""

from collections.abc import Iterator

from cxrflow.audit.finding import FAIL, NOT_CHECKED, PASS, Outcome
from cxrflow.audit.inputs import AuditInputs
from cxrflow.audit.shortcuts import AT_CHANCE, CHANCE, with_interval
from cxrflow.evaluation.scored import Scored
from cxrflow.evaluation.subgroups import (
    FEWEST_JUDGED,
    JUDGED,
    against_the_rest,
    every_group,
    falls_short,
    holm,
)
from cxrflow.stats.auc import Auc, unpaired


def audit_groups(inputs: AuditInputs) -> Outcome:
    scored = inputs.scored
    if not scored.auc or scored.auc.low <= CHANCE:
        return Outcome(NOT_CHECKED, AT_CHANCE)
    groups = sorted(_group_aucs(scored), key=lambda group: group[1].value)
    if not groups:
        figure = (
            f"No two vendors or sites each have {FEWEST_JUDGED} positive and negative patients."
        )
        return Outcome(NOT_CHECKED, figure, "Validate at another hospital.")
    p_values = holm([unpaired(own, rest).p_value for _, own, rest in groups])
    failed = [
        (name, own, rest)
        for (name, own, rest), p_value in zip(groups, p_values, strict=True)
        if falls_short(own, rest, p_value)
    ]
    (name, own, rest), *others = failed or groups[:1]
    figure = f"The AUC is {with_interval(own)} for {name}, and {with_interval(rest)} for the rest."
    if others:
        figure += f" It also fails for {', '.join(name for name, _, _ in others)}."
    if failed:
        advice = "Add training patients from there, or exclude that group and report it."
        return Outcome(FAIL, figure, advice)
    return Outcome(PASS, figure)


def _group_aucs(scored: Scored) -> Iterator[tuple[str, Auc, Auc]]:
    for column in JUDGED:
        for name, images in every_group(scored, column).items() if column in scored.rows else ():
            if aucs := against_the_rest(scored, images):
                yield f'{column} "{name}"', *aucs
