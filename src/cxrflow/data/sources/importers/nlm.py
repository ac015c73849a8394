"""The National Library of Medicine's tuberculosis sets, Montgomery and Shenzhen (Jaeger 2014)."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from cxrflow.data.sources.files import list_files
from cxrflow.data.sources.importers.layout import Layout
from cxrflow.data.sources.settings import Source

READINGS = "**/ClinicalReadings/*.txt"
_NAME = re.compile(r"(?:^|/)((MCUCXR|CHNCXR)_\d+_([01]))(?:_mask)?\.png$")
_SITES = {"MCUCXR": "Montgomery", "CHNCXR": "Shenzhen"}


def _recognise(folder: Path) -> bool:
    return any(any(folder.glob(f"{above}CXR_png/*CXR_*_[01].png")) for above in ("", "*/", "*/*/"))


def _rows(folder: Path, source: Source) -> pd.DataFrame:
    readings = {file.stem: file for file in folder.glob(READINGS)}
    images, masks = {}, defaultdict(list)
    for path, name in list_files(folder).to_numpy():
        if (match := _NAME.search(name)) and "mask" in name.lower():
            masks[match[1]].append(path)
        elif match:
            images[match[1]] = {
                "path": path,
                "listed_as": name,
                "label": "tuberculosis" if match[3] == "1" else "normal",
                "site": _SITES[match[2]],
            }
    rows = [
        {
            "image_id": stem,
            **row,
            "mask": "|".join(masks[stem]),
            **_reading(stem, readings.get(stem)),
        }
        for stem, row in images.items()
    ]
    return pd.DataFrame(rows, dtype=str)


def _reading(stem: str, file: Path | None) -> dict[str, str]:
    """Montgomery writes "Patient's Sex: F, Patient's Age: 027Y", and Shenzhen "male 45yrs"."""
    text = file.read_text(encoding="latin-1") if file else ""
    sex = re.search(r"(?i)(?<=sex: )[fm]|(fe)?male", text)
    age = re.search(r"(?i)(?:age:|male)\W*(\d+ ?[ymwd]?)", text)
    # A few readings name another radiograph of the same person.
    person = min(re.findall(r"(?:MCUCXR|CHNCXR)_\d+", f"{stem} {text}"))
    return {
        "patient_id": f"nlm-{person}",
        "sex": sex[0] if sex else "",
        "age": age[1] if age else "",
    }


LAYOUT = Layout(
    _recognise, _rows, (READINGS,), classes={name: [name] for name in ("normal", "tuberculosis")}
)
