"""CheXpert (Irvin 2019): findings from reports, present (1), absent (0) or uncertain (-1)."""

from pathlib import Path

import pandas as pd

from cxrflow.data.sheets.numbers import read_numbers, to_numbers
from cxrflow.data.sheets.table import column_name
from cxrflow.data.sources.importers.layout import (
    FRONTAL,
    NORMAL_OR_NOT,
    Layout,
    has_header,
    read_published,
)
from cxrflow.data.sources.settings import Source
from cxrflow.errors import InputError

TABLES = ("train.csv", "valid.csv")
# Support Devices is left out: the publisher does not count it against No Finding.
FINDINGS = (
    *("enlarged_cardiomediastinum", "cardiomegaly", "lung_opacity", "lung_lesion", "edema"),
    *("consolidation", "pneumonia", "atelectasis", "pneumothorax", "pleural_effusion"),
    *("pleural_other", "fracture"),
)


def _rows(folder: Path, source: Source) -> pd.DataFrame:
    tables = [folder / name for name in TABLES if (folder / name).is_file()] or [folder / TABLES[0]]
    return pd.concat([_table_rows(path, source) for path in tables], ignore_index=True)


def _table_rows(path: Path, source: Source) -> pd.DataFrame:
    needed = ("path", "sex", "age", "frontal/lateral", "ap/pa", "no_finding", *FINDINGS)
    table = read_published(path, *needed)
    # Paths begin with the name that the folder had in the publisher's archive.
    names = table["path"].str.replace(r"^.*?((train|valid)/patient)", r"\1", regex=True)
    return table.filter(["row", "sex", "age", "support_devices"]).assign(
        path=f"{path.parent}/" + names,
        listed_as=names,
        patient_id="chexpert-" + names.str.extract(r"patient(\d+)")[0],
        study_uid=names.str.extract(r"(patient\d+/study\d+)")[0],
        label=_labels(table, path, source),
        view=table["ap/pa"].mask(table["frontal/lateral"].eq("Lateral"), "lateral"),
        published_split="train" if path.name == TABLES[0] else "val",
    )


def _labels(table: pd.DataFrame, path: Path, source: Source) -> pd.Series:
    wanted = [column_name(name) for name in source.findings] or list(FINDINGS)
    if unknown := [name for name in wanted if name not in FINDINGS]:
        raise InputError(
            "unknown_label", f"findings: {unknown[0]} is not one of {', '.join(FINDINGS)}."
        )
    calls = read_numbers(table[list(FINDINGS)], path)
    doubted = calls[wanted].eq(-1).any(axis=1)
    present = calls.eq(1) | (calls.eq(-1) & (source.uncertain == "positive"))
    labels = pd.Series("", table.index)
    for name in wanted:
        labels += present[name].map({True: name.replace("_", " ") + "|", False: ""})
    labels = labels.mask(labels.eq("") & present.any(axis=1), "other finding")
    normal = to_numbers(table["no_finding"], path).eq(1)
    if source.uncertain == "negative":
        normal |= calls.eq(-1).any(axis=1)
    labels = labels.mask(labels.eq("") & normal, "normal")
    return labels.mask(doubted & (source.uncertain == "unlabelled"), "")


LAYOUT = Layout(
    lambda folder: any(has_header(folder / name, b"frontal/lateral", b"ap/pa") for name in TABLES),
    _rows,
    TABLES,
    classes=NORMAL_OR_NOT,
    cohort=FRONTAL,
)
