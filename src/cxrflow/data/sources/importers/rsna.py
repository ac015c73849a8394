"""The RSNA pneumonia challenge (Shih 2019): NIH radiographs read again, with boxes.

Its `patientId` is new for every image, so patients come from the mapping to NIH's names.
"""

from pathlib import Path

import pandas as pd

from cxrflow.atomic import read_json
from cxrflow.data.sources.importers import nih
from cxrflow.data.sources.importers.layout import Layout, read_published
from cxrflow.data.sources.settings import Source
from cxrflow.errors import InputError

TABLE = "stage_2_train_labels.csv"
CLASSES = "stage_2_detailed_class_info.csv"
OFFICIAL_MAPPING = "pneumonia-challenge-dataset-mappings_2018.json"
MAPPING = "rsna_to_nih_mapping.csv"
IMAGES = "stage_2_train_images"
NIH = "../nih"
_LABELS = {"Normal": "normal", "No Lung Opacity / Not Normal": "not normal"}


def _rows(folder: Path, source: Source) -> pd.DataFrame:
    table = read_published(folder / TABLE, "patientid", "target")
    opaque = table.loc[table["target"].eq("1"), "patientid"]
    images = table.drop_duplicates("patientid")
    name = images["patientid"]
    in_nih = name.map(read_mapping(folder, source)).astype("string")
    clear = name.map(_classes(folder)).astype(object).fillna("no opacity")
    rows = images[["row"]].assign(
        path=f"{folder / IMAGES}/" + name + ".dcm",
        listed_as=name,
        patient_id=nih.patient_of(in_nih),
        label=clear.mask(name.isin(opaque), "lung opacity"),
    )
    nih_folder = folder.parent / Path(NIH).name
    if (folder / IMAGES).is_dir() or not nih.LAYOUT.recognise(nih_folder):
        return rows
    originals = (
        nih.LAYOUT.rows(nih_folder, source).drop_duplicates("listed_as").set_index("listed_as")
    )
    return rows.assign(
        path=in_nih.map(originals["path"]).astype(object).fillna(rows["path"]),
        **{
            key: in_nih.map(originals[key]).astype(object).fillna("")
            for key in ("age", "sex", "view")
        },
    )


def _classes(folder: Path) -> dict[str, str]:
    if not (folder / CLASSES).is_file():
        return {}
    table = read_published(folder / CLASSES, "patientid", "class")
    return dict(zip(table["patientid"], table["class"].map(_LABELS), strict=True))


def read_mapping(folder: Path, source: Source) -> dict[str, str]:
    if (path := folder / OFFICIAL_MAPPING).is_file():
        try:
            return {entry["subset_img_id"]: entry["img_id"] for entry in read_json(path)}
        except (ValueError, KeyError, TypeError):
            raise InputError("unreadable_table", f"{path} is damaged. Fetch it again.") from None
    if (path := folder / MAPPING).is_file():
        table = read_published(path, "patientid", "image_index")
        return dict(zip(table["patientid"], table["image_index"], strict=True))
    if source.one_image_per_patient:
        return {}
    raise InputError(
        "no_patient",
        f"{folder}: RSNA's patientId is new for every image, and many people have several. Put "
        f"RSNA's {OFFICIAL_MAPPING} in this folder. To split by image all the same, state "
        "`one_image_per_patient: true` (--one-image-per-patient).",
    )


LAYOUT = Layout(
    lambda folder: (folder / TABLE).is_file(),
    _rows,
    (TABLE, CLASSES, OFFICIAL_MAPPING, MAPPING, f"{NIH}/{nih.ENTRIES}"),
    classes={
        "no opacity": ["normal", "not normal", "no opacity"],
        "lung opacity": ["lung opacity"],
    },
)
