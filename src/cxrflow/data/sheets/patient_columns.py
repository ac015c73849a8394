"""Columns that could hold the patient id, and the stop when they disagree."""

import re
import shlex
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
    r"(?<!hospitalcode)(?<!unitid)(?<!unitcode)|nhs|ssn|uhid|urn|chi|ipp|nhc|chart"
)
# Whatever its heading, a column may hold ids: numbers of four digits or more that are no dates.
_NUMBER = r"(?!(19|20)\d\d(-?[01]\d-?[0-3]\d.*)?$|\d\d?-\d\d?-\d+$)(\d[ -]?){4,}"
_CODE = rf"(?i)([a-z]{{1,4}}[ -]?)?{_NUMBER}[a-z]?"
# A measurement may look like this too, so it never casts doubt on a column of real ids.
_SHORT_NUMBER = r"\d{4,5}"
_NOT_A_PERSON = re.compile(
    r"date|time|year|dob|birth|size|bytes|width|height|rows|columns|score|zip|post|group|pair|match"
)
MOST_ROWS_EACH = 10
"""On average, for the values of a column to be patients rather than wards or machines."""
NEARLY_ALL = 0.9


def possible_patient_columns(table: pd.DataFrame, first: str | None = None) -> list[str]:
    """Columns whose heading or values may mean the patient, and in which some rows share a value.

    `first` is the column that is read as the patient, if there is one.
    """
    patients = _ids(table[first]) if first else None
    named = [
        name
        for name in table
        if _POSSIBLE.fullmatch(re.sub(r"[\W_]", "", name))
        or (not _NOT_A_PERSON.search(name) and _holds_ids(table[name], patients))
    ]
    ids = {name: _ids(table[name]).dropna() for name in named}
    return [name for name, own in ids.items() if 1 < own.nunique() < len(own)]


def offer_patient_columns(names: Sequence[str]) -> str:
    """How to name the patient column, given the likely ones."""
    pairs = [shlex.quote(f"patient_id={name}") for name in names or ["NAME"]]
    flags = " or ".join(f"--column {pair}" for pair in pairs)
    return f"{flags}; in a study, `columns: {{patient_id: NAME}}` under this source in params.yaml."


def require_one_patient_column(table: pd.DataFrame, known: Sequence[str], path: Path) -> None:
    """Stop if another column disagrees with the first of `known` on which rows are one patient.

    A column that is only possibly the id counts where it joins rows that the first would part.
    """
    for first in known[:1]:
        possible = possible_patient_columns(table, first)
        pairs = [(name, first) for name in possible if name not in known]
        pairs += [pair for name in known[1:] for pair in ((name, first), (first, name))]
        for joins, parts in pairs:
            ids = pd.DataFrame({"same": _ids(table[joins]), "other": _ids(table[parts])})
            ids = ids.dropna().drop_duplicates()
            for row, same in ids["same"][ids.duplicated("same")].head(1).items():
                raise InputError(
                    "two_patient_columns",
                    f"{path}: rows {ids['same'].eq(same).idxmax()} and {row} are one patient by "
                    f"the column {joins}, and two by {parts}. Say which is the patient id: "
                    + offer_patient_columns([joins, parts]),
                )


def _holds_ids(column: pd.Series, patients: pd.Series | None) -> bool:
    """Whether the cells are codes, each in a few rows, and each of the `patients` has just one."""
    ids = _ids(column.astype(str)).dropna()
    codes = ids.drop_duplicates()
    if not len(codes) < len(ids) <= MOST_ROWS_EACH * len(codes):
        return False
    if _share(codes, _CODE) < NEARLY_ALL:
        return False
    if patients is None:
        return True
    if _share(codes, _SHORT_NUMBER) > 0.5 and _share(patients.dropna(), r"\D+") < 0.5:
        return False
    return bool(ids.groupby(patients).nunique().le(1).mean() >= NEARLY_ALL)


def _share(cells: pd.Series, pattern: str) -> float:
    return float(cells.str.fullmatch(pattern).mean())


def _ids(column: pd.Series) -> pd.Series:
    ids = to_patients(column)
    return ids.mask(ids.eq(""))
