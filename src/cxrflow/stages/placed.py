"""The sides that a study has drawn so far, so that added data moves no patient.

A new draw would test on patients whom the settings were chosen on, and would leave few validation
patients on whom a candidate can be compared with the model in staging.
"""

from pathlib import Path

import pandas as pd

from cxrflow.data.split import COLUMNS, read_split
from cxrflow.data.table import write_table
from cxrflow.digest import digest
from cxrflow.stages.study import Study


def recall(study: Study, cohort: pd.DataFrame) -> pd.DataFrame | None:
    """An id that is gone was corrected, or its patient removed, so it places nobody."""
    earlier = _read(_file(study))
    known = None if earlier is None else earlier[earlier.patient_id.isin(cohort.patient_id)]
    return known if known is not None and len(known) else None


def remember(study: Study, placed: pd.DataFrame) -> None:
    """Patients whom the cohort's rules now leave out keep their place too."""
    study.placed.mkdir(parents=True, exist_ok=True)
    if file := _file(study):
        rows = pd.concat([_read(file), placed])[COLUMNS].drop_duplicates("image_id", keep="last")
        write_table(rows.sort_values("image_id"), file)


def _file(study: Study) -> Path | None:
    """One for each way of drawing. None where the user says who is tested."""
    own = study.params.split
    if own.kind != "patient" or own.keep or own.annotated_to_test:
        return None
    return study.placed / f"{digest(own.test, own.validation, own.seed, own.minor_vendors)}.csv"


def _read(file: Path | None) -> pd.DataFrame | None:
    return read_split(file) if file and file.exists() else None
