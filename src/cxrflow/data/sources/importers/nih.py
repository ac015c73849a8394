"""NIH ChestX-ray14 (Wang 2017): fourteen findings mined from reports."""

from pathlib import Path

import pandas as pd

from cxrflow.data.sources.files import list_files
from cxrflow.data.sources.importers.layout import NORMAL_OR_NOT, Layout, read_published
from cxrflow.data.sources.settings import Source
from cxrflow.data.splits import TEST, TRAIN
from cxrflow.errors import InputError

ENTRIES = "Data_Entry_2017*.csv"
SPLIT_LISTS = {"train_val_list.txt": TRAIN, "test_list.txt": TEST}


def patient_of(image_index: pd.Series) -> pd.Series:
    return "nih-" + image_index.str[:8]


def _rows(folder: Path, source: Source) -> pd.DataFrame:
    # The 2020 revision, which corrects ages, sorts last.
    entries = max(folder.glob(ENTRIES), default=None)
    if entries is None:
        raise InputError("missing_file", f"{folder} has no {ENTRIES}.")
    needed = ("image_index", "finding_labels", "patient_age", "view_position")
    table = read_published(entries, *needed).rename(columns={"patient_gender": "patient_sex"})
    name = table["image_index"]
    # One copy keeps all in images/, another in images_001/images/ and so on.
    files = {Path(path).name: path for path in list_files(folder)["path"].tolist()}
    splits = {
        image: split
        for listing, split in SPLIT_LISTS.items()
        if (folder / listing).is_file()
        for image in (folder / listing).read_text(encoding="utf-8").split()
    }
    return table[["row"]].assign(
        path=name.map(files).astype(object).fillna(f"{folder}/images/" + name),
        listed_as=name,
        patient_id=patient_of(name),
        label=table["finding_labels"].replace("No Finding", "normal"),
        age=table["patient_age"],
        sex=table.get("patient_sex", ""),
        view=table["view_position"],
        published_split=name.map(splits),
    )


LAYOUT = Layout(
    lambda folder: any(folder.glob(ENTRIES)),
    _rows,
    (ENTRIES, *SPLIT_LISTS),
    classes=NORMAL_OR_NOT,
)
