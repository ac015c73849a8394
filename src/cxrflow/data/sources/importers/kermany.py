"""Kermany 2018: children's radiographs, with the kind of pneumonia and the patient in the name."""

import re
from pathlib import Path

import pandas as pd

from cxrflow.data.sources.files import list_files
from cxrflow.data.sources.importers.layout import Layout
from cxrflow.data.sources.settings import Source

# A person's number may restart for each kind of pneumonia; grouping by number alone cannot leak.
_NAME = re.compile(
    r"(person\d+)_(?:bacteria|virus)_|((?:NORMAL2-)?IM-\d+)-|(?:BACTERIA|VIRUS|NORMAL)-(\d+)-"
)
_LABELS = {"bacteria": "bacterial", "virus": "viral", "normal": "normal", "im-": "normal"}


def _class_folders(folder: Path) -> list[Path]:
    # A well-known archive holds the set twice, one copy inside the other: take the outer.
    for above in ("", "*/", "chest_xray/*/"):
        if found := [p for name in ("NORMAL", "PNEUMONIA") for p in folder.glob(above + name)]:
            return sorted(found)
    return []


def _recognise(folder: Path) -> bool:
    """Others name their folders NORMAL and PNEUMONIA too, so every file's name must fit."""
    names = [file.name for found in _class_folders(folder) for file in found.glob("[!.]*.jp*g")]
    return bool(names) and all(map(_NAME.match, names))


def _rows(folder: Path, source: Source) -> pd.DataFrame:
    files = list_files(folder)
    parents = files["path"].map(lambda path: Path(path).parent)
    files = files[parents.isin(_class_folders(folder))]
    name = files["listed_as"].str.replace(r".*/", "", regex=True)
    patient = name.str.extract(f"^(?:{_NAME.pattern})").bfill(axis=1)[0]
    return files.assign(
        patient_id=("kermany-" + patient).fillna(""),
        label=name.str.lower()
        .str.extract(f"({'|'.join(_LABELS)})")[0]
        .map(_LABELS)
        .astype(object)
        .fillna(""),
        published_split=files["listed_as"].str.extract(r"\b(train|val|test)/")[0],
    )


LAYOUT = Layout(
    _recognise, _rows, classes={name: [name] for name in ("normal", "bacterial", "viral")}
)
