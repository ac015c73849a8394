"""Find an earlier split's radiographs and patients in today's cohort.

A record is an image id, a patient id and a side. A study's own records also have the picture's
hashes, and then the side follows the picture, whatever its path and patient id have become.
"""

import pandas as pd

from cxrflow.data.sheets.patient_ids import loose

HASHES = ["file_hash", "pixel_hash"]
RECORD = ["image_id", "patient_id", *HASHES, "side"]


def kept_sides(cohort: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    """Each row's earlier `side` or NaN, and whether the radiograph itself is `listed`."""
    records = follow_pictures(earlier, cohort)
    own = _by_picture(cohort, _as_records(earlier))
    by_name = _sides(cohort.image_id, records[records.file_hash == ""], "image_id")
    alike = records.assign(patient_id=loose(records.patient_id))
    side = (
        own.fillna(_sides(cohort.patient_id, records, "patient_id"))
        .fillna(by_name)
        .fillna(_sides(loose(cohort.patient_id), alike, "patient_id"))
    )
    return pd.DataFrame({"side": side, "listed": own.notna() | by_name.notna()})


def follow_pictures(earlier: pd.DataFrame, cohort: pd.DataFrame) -> pd.DataFrame:
    """The records, each under the ids that its picture has now. Its former ids place nobody."""
    records, rows = _as_records(earlier), _as_records(cohort[cohort.patient_id != ""])
    gone = _by_picture(records, rows.assign(side=0)).isna()
    found = rows.assign(side=_by_picture(rows, records)).dropna(subset="side")
    return pd.concat([records[gone], found], ignore_index=True)


def extend(earlier: pd.DataFrame | None, cohort: pd.DataFrame) -> pd.DataFrame:
    """The records, with the rows that have a `side`. Those that are left out keep theirs."""
    placed = _as_records(cohort).dropna(subset="side")
    if earlier is None:
        return placed
    records = follow_pictures(earlier, cohort)
    superseded = (records.file_hash == "") & records.image_id.isin(placed.image_id)
    both = pd.concat([records[~superseded], placed])
    return both.drop_duplicates(["image_id", "file_hash"], keep="last")


def _as_records(rows: pd.DataFrame) -> pd.DataFrame:
    records = rows.reindex(columns=RECORD)
    return records.assign(**{key: records[key].astype(object).fillna("") for key in HASHES})


def _by_picture(rows: pd.DataFrame, records: pd.DataFrame) -> pd.Series:
    # A corrected DICOM header changes the file and not the pixels; another data.size, the reverse.
    rows = _as_records(rows)
    by_file, by_pixels = (_sides(rows[key], records, key) for key in HASHES)
    return by_file.fillna(by_pixels)


def _sides(keys: pd.Series, records: pd.DataFrame, column: str) -> pd.Series:
    return keys.map(records[records[column] != ""].groupby(column).side.max()).astype(float)
