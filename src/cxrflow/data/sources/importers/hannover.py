"""The COVID-19 image repository of Hannover Medical School (Winther 2020): positives only."""

from pathlib import Path

import pandas as pd

from cxrflow.data.sources.importers.layout import Layout, has_header, read_published
from cxrflow.data.sources.settings import Source

TABLE = "data.csv"
_KEPT = ("row", "image_id", "sex", "age", "modality", "admission_offset", "icu_admission_offset")


def _rows(folder: Path, source: Source) -> pd.DataFrame:
    table = read_published(folder / TABLE, "patient_id", "image_id", "projection")
    names = "png/" + table["image_id"] + ".png"
    return table.filter(_KEPT).assign(
        path=f"{folder}/" + names,
        listed_as=names,
        patient_id="hannover-" + table["patient_id"],
        label="covid-19",
        view=table["projection"],
        site="Hannover Medical School",
    )


LAYOUT = Layout(
    lambda folder: has_header(folder / TABLE, b"image_id", b"icu_admission_offset", b"projection"),
    _rows,
    (TABLE,),
    classes={"other": ["*"], "covid-19": ["covid-19"]},
)
