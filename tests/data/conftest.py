import numpy as np
import pandas as pd
import pytest

from cxrflow.data.duplicates.groups import patient_groups

BLANK = [
    "path",
    "vendor",
    "site",
    "view",
    "sex",
    "study_date",
    "study_time",
    "study_uid",
    "accession",
    "body_part",
    "presentation",
    "image_type",
    "device",
    "mask",
    "published_split",
    "excluded",
    "detail",
]


@pytest.fixture(scope="session")
def cohort_of():
    """Make a cohort from columns; by default each row is its own patient and picture."""

    def make(**columns):
        given = pd.DataFrame(columns)
        numbers = range(len(given))
        defaults = dict.fromkeys(BLANK, "") | {
            "image_id": [f"i{n:04}" for n in numbers],
            "patient_id": [f"p{n:04}" for n in numbers],
            "picture": numbers,
            "row": pd.array([n + 2 for n in numbers], dtype="Int64"),
            "source": "main",
            "label": "normal",
            "pixel_hash": "pixels",
            "age": np.nan,
            "days_from_test": np.nan,
            "width": 100,
            "height": 100,
        }
        cohort = given.assign(**{k: v for k, v in defaults.items() if k not in given})
        return cohort.assign(patient_group=patient_groups(cohort))

    return make
