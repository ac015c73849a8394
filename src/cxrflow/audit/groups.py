"""The weakest vendor, site or source. Every one with enough patients is judged."""

from collections.abc import Iterator

from cxrflow.audit.finding import FAIL, NOT_CHECKED, PASS, Finding
from cxrflow.audit.shortcuts import CHANCE, written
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

NAME, TITLE = "weakest_group", "Weakest vendor or site"


def audit_groups(scored: Scored) -> Finding:
    if not scored.auc or scored.auc.low <= CHANCE:
        return Finding(NAME, TITLE, NOT_CHECKED, "The model is not shown to beat chance overall.")
    groups = sorted(_judged(scored), key=lambda group: group[1].value)
    if not groups:
        figure = f"No two vendors or sites have {FEWEST_JUDGED} patients with and without a class."
        return Finding(NAME, TITLE, NOT_CHECKED, figure, "Validate at another hospital.")
    p_values = holm([unpaired(own, rest).p_value for _, own, rest in groups])
    failed = [
        (name, own, rest)
        for (name, own, rest), p_value in zip(groups, p_values, strict=True)
        if falls_short(own, rest, p_value)
    ]
    (name, own, rest), *others = failed or groups[:1]
    figure = f"The AUC is {written(own)} for {name}, and {written(rest)} for the rest."
    if others:
        figure += f" It also fails for {', '.join(name for name, _, _ in others)}."
    if failed:
        advice = "Add training patients from there, or leave it out of the cohort and say so."
        return Finding(NAME, TITLE, FAIL, figure, advice)
    return Finding(NAME, TITLE, PASS, figure)


def _judged(scored: Scored) -> Iterator[tuple[str, Auc, Auc]]:
    for column in JUDGED:
        for name, images in every_group(scored, column).items() if column in scored.rows else ():
            if aucs := against_the_rest(scored, images):
                yield f'{column} "{name}"', *aucs
