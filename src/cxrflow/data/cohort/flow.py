"""Radiographs and patients left after each exclusion, for a flow chart like Zhang's Figure 1."""

from pathlib import Path
from typing import TypedDict

import pandas as pd

from cxrflow.data.cohort import selection, split
from cxrflow.data.cohort.rules import CohortSettings, rule_words
from cxrflow.data.sheets.causes import NOT_RADIOGRAPHS, wording
from cxrflow.data.sheets.table import write_table

EARLIER = {"earlier": "Used only in an earlier phase, or for the U-Net"}
SEEN = {"seen": "The model has seen this patient"}


class Step(TypedDict):
    step: str
    excluded_images: int
    excluded_patients: int
    images: int
    patients: int
    unidentified: int
    """How many of the `images` have no known patient."""
    radiographs: bool
    """False for a step that leaves out other files or sheet rows. Those steps come first."""


def flow(
    rows: pd.DataFrame, settings: CohortSettings, asked: pd.Series | None = None
) -> list[Step]:
    """A step for each cohort rule that is on, and for each other cause that excluded anything.

    A patient counts as excluded at the step that takes their last radiograph, so the counts add up.
    Given `asked`, the last phase's image ids, the flow ends on those.
    """
    rules, later = rule_words(settings), split.EXCLUSIONS | selection.EXCLUSIONS | SEEN | EARLIER
    if asked is not None:
        aside = (rows.excluded == "") & ~rows.image_id.isin(asked)
        rows = rows.assign(excluded=rows.excluded.mask(aside, *EARLIER))
    found = set(rows.excluded.unique()) - {""}
    first = sorted(found.difference(rules, later), key=lambda c: (c not in NOT_RADIOGRAPHS, c))
    at_ingest = {cause: wording(cause) for cause in first}
    words = at_ingest | rules | {cause: later[cause] for cause in later if cause in found}
    leaves_at = rows.excluded.map({cause: number for number, cause in enumerate([*words, ""])})
    named = rows.patient_id != ""
    patient_leaves_at = leaves_at[named].groupby(rows.patient_id[named]).max()
    return [
        Step(
            step=step[0].upper() + step[1:],
            excluded_images=int((leaves_at == number).sum()),
            excluded_patients=int((patient_leaves_at == number).sum()),
            images=int((leaves_at > number).sum()),
            patients=int((patient_leaves_at > number).sum()),
            unidentified=int((leaves_at[~named] > number).sum()),
            radiographs=cause not in NOT_RADIOGRAPHS,
        )
        for number, (cause, step) in enumerate([("", "All that came in"), *words.items()], -1)
    ]


EXCLUDED_COLUMNS = ["image_id", "patient_id", "source", "row", "path", "cause", "detail"]


def write_excluded(cohort: pd.DataFrame, path: Path) -> None:
    excluded = cohort[cohort.excluded != ""]
    write_table(excluded.assign(cause=excluded.excluded)[EXCLUDED_COLUMNS], path)
