"""Find an earlier split's radiographs and patients in today's cohort.

A record is an image id, a patient id and a split. A study's own records also have the picture's
hashes, and then the split follows the picture, whatever its path and patient id have become.
"""

import pandas as pd

from cxrflow.data.cohort.stratified import as_ordered
from cxrflow.data.sheets.patient_ids import loose
from cxrflow.data.splits import TRAIN

HASHES = ["file_hash", "pixel_hash"]
RECORD = ["image_id", "patient_id", *HASHES, "split"]


def earlier_splits(cohort: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    """Each row's earlier `split` or NaN; `pinned` if a record is of the radiograph itself."""
    records = _with_current_ids(earlier, cohort)
    by_picture = _by_picture(cohort, earlier)
    by_name = _look_up(cohort.image_id, records[records.file_hash == ""], "image_id")
    alike = records.assign(patient_id=loose(records.patient_id))
    split = (
        by_picture.fillna(_look_up(cohort.patient_id, records, "patient_id"))
        .fillna(by_name)
        .fillna(_look_up(loose(cohort.patient_id), alike, "patient_id"))
    )
    return pd.DataFrame({"split": split, "pinned": by_picture.notna() | by_name.notna()})


def extend(earlier: pd.DataFrame | None, cohort: pd.DataFrame) -> pd.DataFrame:
    """The earlier records, and one for each row with a `split`. Rows left out keep theirs."""
    assigned = _as_records(cohort).dropna(subset="split")
    if earlier is None:
        return assigned
    records = _with_current_ids(earlier, cohort)
    superseded = (records.file_hash == "") & records.image_id.isin(assigned.image_id)
    both = pd.concat([records[~superseded], assigned])
    return both.drop_duplicates(["image_id", "file_hash"], keep="last")


def _with_current_ids(earlier: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """The records, each under the ids that its picture has now. Its former ids are dropped."""
    records, rows = _as_records(earlier), _as_records(cohort[cohort.patient_id != ""])
    gone = _by_picture(records, rows.assign(split=TRAIN)).isna()
    found = rows.assign(split=_by_picture(rows, records)).dropna(subset="split")
    return pd.concat([records[gone], found], ignore_index=True)


def _as_records(rows: pd.DataFrame) -> pd.DataFrame:
    records = rows.reindex(columns=RECORD)
    hashes = {key: records[key].astype(object).fillna("") for key in HASHES}
    return records.assign(**hashes, split=as_ordered(records.split))


def _by_picture(rows: pd.DataFrame, records: pd.DataFrame) -> pd.Series:
    # A corrected DICOM header changes the file and not the pixels; another data.size, the reverse.
    rows, records = _as_records(rows), _as_records(records)
    by_file, by_pixels = (_look_up(rows[key], records, key) for key in HASHES)
    return by_file.fillna(by_pixels)


def _look_up(keys: pd.Series, records: pd.DataFrame, column: str) -> pd.Series:
    return as_ordered(keys.map(records[records[column] != ""].groupby(column).split.max()))
