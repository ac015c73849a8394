"""Columns that could hold the patient id, and the stop when they disagree."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cxrflow.data.sheets.spellings import to_patients
from cxrflow.errors import InputError

# Never read as the patient unasked, since ID may number the rows and Name the files.
_POSSIBLE = re.compile(
    r"id|(patient|pt|subject|participant|full)?name|participant"
    r"|(patient|pt|pat|participant|person|subject|nhs|chi|hospital|hosp|national|ur|mrn?"
    r"|(medical)?record|chart|unit)(id|identifier|number|num|no|nr|code)(?<!hospitalid)"
    r"(?<!hospitalcode)(?<!unitid)(?<!unitcode)|nhs|ssn|uhid|urn"
)


def possible_patient_columns(table: pd.DataFrame) -> list[str]:
    """Columns whose heading may mean the patient, and in which some rows share a value."""
    named = [name for name in table if _POSSIBLE.fullmatch(re.sub(r"[\W_]", "", name))]
    ids = {name: _ids(table[name]).dropna() for name in named}
    return [name for name, own in ids.items() if 1 < own.nunique() < len(own)]


def require_one_patient_column(table: pd.DataFrame, known: Sequence[str], path: Path) -> None:
    """Stop if another column disagrees with the first of `known` on which rows are one patient.

    A column that is only possibly the id counts where it joins rows that the first would part.
    """
    for first in known[:1]:
        pairs = [(name, first) for name in possible_patient_columns(table) if name not in known]
        pairs += [pair for name in known[1:] for pair in ((name, first), (first, name))]
        for joins, parts in pairs:
            ids = pd.DataFrame({"same": _ids(table[joins]), "other": _ids(table[parts])})
            ids = ids.dropna().drop_duplicates()
            for row, same in ids["same"][ids.duplicated("same")].head(1).items():
                raise InputError(
                    "two_patient_columns",
                    f"{path}: rows {ids['same'].eq(same).idxmax()} and {row} are one patient by "
                    f"the column {joins}, and two by {parts}. Say which is the patient id: "
                    f"--column patient_id={joins} or --column patient_id={parts}; in a study, "
                    "`columns: {patient_id: NAME}` under this source in params.yaml.",
                )


def _ids(column: pd.Series) -> pd.Series:
    ids = to_patients(column)
    return ids.mask(ids.eq(""))
