"""Find an earlier split's radiographs and patients in today's cohort.

A record is an image id, a patient id, a split and any fold. A study's own records also have the
picture's hashes, and then follow the picture, whatever its path and patient id have become.
"""

import pandas as pd

from cxrflow.data.cohort.stratified import as_ordered
from cxrflow.data.sheets.patient_ids import loose
from cxrflow.data.splits import NO_FOLD, TRAIN

HASHES = ["file_hash", "pixel_hash"]
RECORD = ["image_id", "patient_id", *HASHES, "split", "fold"]


def earlier_splits(cohort: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    """Each row's earlier `split` and `fold`, or NaN; `pinned` if a record is of that radiograph."""
    records = _with_current_ids(earlier, cohort)
    by_picture = _by_picture(cohort, earlier)
    by_name = _look_up(cohort.image_id, records[records.file_hash == ""], "image_id")
    alike = records.assign(patient_id=loose(records.patient_id))
    found = (
        by_picture.fillna(_look_up(cohort.patient_id, records, "patient_id"))
        .fillna(by_name)
        .fillna(_look_up(loose(cohort.patient_id), alike, "patient_id"))
    )
    return found.assign(pinned=by_picture.split.notna() | by_name.split.notna())


def extend(earlier: pd.DataFrame | None, cohort: pd.DataFrame) -> pd.DataFrame:
    """The earlier records, and one for each row with a `split`. Rows left out keep theirs."""
    assigned = _as_records(cohort).dropna(subset="split")
    if earlier is None:
        return assigned
    records = _with_current_ids(earlier, cohort)
    if records.fold.notna().any():  # A patient who is out of the last phase may come back to it.
        assigned = assigned.assign(fold=assigned.fold.fillna(earlier_splits(cohort, earlier).fold))
    superseded = (records.file_hash == "") & records.image_id.isin(assigned.image_id)
    both = pd.concat([records[~superseded], assigned])
    return both.drop_duplicates(["image_id", "file_hash"], keep="last")


def _with_current_ids(earlier: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """The records, each under the ids that its picture has now. Its former ids are dropped."""
    records, rows = _as_records(earlier), _as_records(cohort[cohort.patient_id != ""])
    gone = _by_picture(records, rows.assign(split=TRAIN)).split.isna()
    found = rows.assign(**_by_picture(rows, records).to_dict("series")).dropna(subset="split")
    return pd.concat([records[gone], found], ignore_index=True)


def _as_records(rows: pd.DataFrame) -> pd.DataFrame:
    records = rows.reindex(columns=RECORD)
    hashes = {key: records[key].astype(object).fillna("") for key in HASHES}
    fold = pd.to_numeric(records.fold, errors="coerce").replace(NO_FOLD, float("nan"))
    return records.assign(**hashes, split=as_ordered(records.split), fold=fold)


def _by_picture(rows: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    # A corrected DICOM header changes the file and not the pixels; another data.size, the reverse.
    rows, records = _as_records(rows), _as_records(records)
    by_file, by_pixels = (_look_up(rows[key], records, key) for key in HASHES)
    return by_file.fillna(by_pixels)


def _look_up(keys: pd.Series, records: pd.DataFrame, column: str) -> pd.DataFrame:
    known = records[records[column] != ""].groupby(column)[["split", "fold"]].max()
    return known.reindex(keys).set_axis(keys.index)
