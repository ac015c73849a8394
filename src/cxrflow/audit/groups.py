"""The weakest vendor or site."""

from collections.abc import Iterator

import numpy as np

from cxrflow.audit.shortcuts import CHANCE, written
from cxrflow.stats.auc import Auc, mean_auc, unpaired
from cxrflow.stats.finding import FAIL, NOT_CHECKED, PASS, Finding
from cxrflow.stats.scored import Scored
from cxrflow.stats.subgroups import OTHERS, UNKNOWN, groupings, holm

NAME, TITLE = "weakest_group", "Weakest vendor or site"
COLUMNS = ("vendor", "site", "source")
FEWEST_PATIENTS = 5
MUST_KEEP = 0.5


def audit_groups(scored: Scored) -> Finding:
    if not scored.auc or scored.auc.low <= CHANCE:
        return Finding(NAME, TITLE, NOT_CHECKED, "The model is not shown to beat chance overall.")
    groups = list(_against_the_rest(scored))
    if not groups:
        figure = (
            f"No two vendors or sites have {FEWEST_PATIENTS} patients with and without a class."
        )
        return Finding(NAME, TITLE, NOT_CHECKED, figure, "Validate at another hospital.")
    p_values = holm([unpaired(own, rest).p_value for _, own, rest in groups])
    failed = [
        (name, own, rest)
        for (name, own, rest), p_value in zip(groups, p_values, strict=True)
        if p_value < 0.05 and own.value - CHANCE < MUST_KEEP * max(rest.value - CHANCE, 0)
    ]
    name, own, rest = min(failed or groups, key=lambda group: group[1].value)
    figure = f"The AUC is {written(own)} for {name}, and {written(rest)} for the rest."
    if failed:
        advice = "Add training patients from there, or leave it out of the cohort and say so."
        return Finding(NAME, TITLE, FAIL, figure, advice)
    return Finding(NAME, TITLE, PASS, figure)


def _against_the_rest(scored: Scored) -> Iterator[tuple[str, Auc, Auc]]:
    for column, groups in groupings(scored, COLUMNS).items():
        for name, images in groups.items() if column in COLUMNS else ():
            inside = np.isin(np.arange(len(scored.truth)), images)
            if name in (OTHERS, UNKNOWN) or inside.all():
                continue
            sides = scored.take(inside), scored.take(~inside)
            classes = np.flatnonzero(_enough(sides[0]) & _enough(sides[1]))
            own, rest = (mean_auc([side.aucs[each] for each in classes]) for side in sides)
            if own and rest:
                yield f'{column} "{name}"', own, rest


def _enough(group: Scored) -> np.ndarray:
    counts = [[len(np.unique(group.patients[side])) for side in (y, ~y)] for y in group.truth.T]
    return np.min(counts, axis=1) >= FEWEST_PATIENTS
