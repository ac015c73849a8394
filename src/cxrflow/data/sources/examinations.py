"""A sheet with a row for each examination, which it names by a patient and a study id."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from cxrflow.errors import InputError

_HEADING = re.compile(r"(study|exam|examination|visit|encounter|order)_?(id|no\.?|number|num)?")


def match_examinations(
    sheet: pd.DataFrame, images: pd.DataFrame, path: Path
) -> tuple[pd.Series, dict[str, list[int]]] | None:
    """Each row's examination and each examination's images; None if the rows are of patients.

    A study id is an accession number, a Study Instance UID or a folder: s50180746 is 50180746.
    """
    columns = [name for name in sheet if _HEADING.fullmatch(name) and sheet[name].nunique() > 1]
    images = images[images["patient_id"].isin(sheet["patient_id"]) & images["patient_id"].ne("")]
    if not columns or images.empty:
        return None
    index = defaultdict(list)
    keys = images[["patient_id", "listed_as", "accession", "study_uid"]]
    for image, patient, name, *ids in keys.itertuples():
        folders = name.split("/")[:-1]
        numbers = [re.sub(r"^\D+", "", folder) for folder in folders]
        for key in {*ids, *folders, *numbers} - {""}:
            index[f"{patient}/{key}"].append(image)
    imaged = sheet["patient_id"].isin(images["patient_id"])
    for column in columns:
        cells = sheet["patient_id"] + "/" + sheet[column]
        if cells[imaged].isin(index).mean() > 0.5:
            return cells, {cell: index.get(cell, []) for cell in cells.unique()}
    _require_one_examination_each(images, columns[0], path)
    return None


def _require_one_examination_each(images: pd.DataFrame, column: str, path: Path) -> None:
    folder = images["listed_as"].str.replace(r"[^/]*$", "", regex=True)
    day = images["study_date"].mask(images["study_date"].eq(""), folder)
    examination = images["study_uid"].mask(images["study_uid"].eq(""), day)
    if examination.groupby(images["patient_id"]).nunique().gt(1).any():
        raise InputError(
            "unmatched_examinations",
            f"{path}: the column {column} may name examinations, but it matches no folder, "
            "accession number or Study Instance UID, and some patients have several examinations. "
            "Add a column accession or study_date; or, if each label holds for all of a patient's "
            f"radiographs, rename {column} to participant.",
        )
