"""Whose radiograph it is: from the sheet, the path or the header, and never by assumption."""

import re
from pathlib import Path

import pandas as pd

from cxrflow.data.sheets.causes import exclude
from cxrflow.data.sheets.patient_ids import MOST_IDS, loose, qualify, without_placeholders
from cxrflow.data.sources.faults import exclude_groups
from cxrflow.data.sources.settings import Source
from cxrflow.data.sources.shared_ids import sites_of

_NO_PATIENT = (
    "No patient id is in a sheet or a DICOM header, and a split by image would put one person in "
    "both training and test. Under this source in params.yaml, set `patient_pattern` to a regular "
    "expression that takes the patient from the path, such as '([^/_]+)_[^/]*$' for "
    "normal/P12_a.png or '([^/]+)/[^/]+$' for normal/P12/a.png; or, if it is so, state "
    "`one_image_per_patient: true`. For init and check these are --patient-pattern and "
    "--one-image-per-patient."
)


def patients_of_files(names: pd.Series, headers: pd.Series, source: Source) -> pd.Series:
    """The pattern's match in each path if there is a pattern, else the header's id."""
    if source.patient_pattern is None:
        return without_placeholders(headers)
    search = re.compile(source.patient_pattern).search
    found = [(match[1] or "") if (match := search(name)) else "" for name in names.tolist()]
    return pd.Series(found, names.index, dtype=str)


def settle_patients(rows: pd.DataFrame, of_files: pd.Series, source: Source, where: Path) -> None:
    """Fill the sheet's blank patient ids, and exclude rows that would split one person in two."""
    decoded = rows["pixel_hash"].ne("")
    issuers = rows["issuer"].where(of_files.eq(rows["header_id"]), "")
    person = qualify(qualify(of_files, issuers, decoded), sites_of(rows, "", source), decoded)
    both = rows.assign(of_file=person)[rows["patient_id"].ne("") & of_files.ne("")]
    ids = loose(both["patient_id"]).groupby(both["of_file"]).transform("nunique")
    if both["of_file"].nunique() > 1:
        split = both[ids.between(2, MOST_IDS)]
        problem = f"{where}: the files of one patient are under two patient ids"
        exclude_groups(rows, split, "of_file", "patient_id", "conflicting_patients", problem)
    # The sheet may use pseudonyms, so a blank takes the one that the patient's other rows have.
    pseudonyms = both.groupby("of_file")["patient_id"].min()
    filled = person.map(pseudonyms).astype(object).fillna(of_files)
    if source.one_image_per_patient:
        filled = filled.mask(filled.eq(""), rows["image_id"])
    rows["patient_id"] = rows["patient_id"].mask(rows["patient_id"].eq(""), filled)
    if rows["patient_id"].eq("").all():
        detail = no_patient_message(source)
    else:
        detail = f"{where}: " + rows["listed_as"] + " has no patient id. Give it one."
    exclude(rows, rows["patient_id"].eq("") & rows["label"].ne(""), "no_patient", detail)


def no_patient_message(source: Source) -> str:
    if source.patient_pattern is None:
        return _NO_PATIENT
    return (
        f"patient_pattern '{source.patient_pattern}' finds no patient. It is searched for in each "
        "path from the source's folder down, such as normal/P12_a.png."
    )
