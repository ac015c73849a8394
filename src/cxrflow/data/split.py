"""Put each patient, with every patient who shares a picture with them, on one side."""

from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from cxrflow.data.known import require_known
from cxrflow.data.strata import SIDES, TEST, TRAIN, VALIDATION, deal
from cxrflow.data.table import column_name, read_table
from cxrflow.data.vendors import minor_vendors
from cxrflow.errors import InputError
from cxrflow.section import Section

COLUMNS = ["image_id", "patient_id", "split"]
SPELLINGS = {
    **dict.fromkeys(["train", "training", "train_val", "trainval"], TRAIN),
    **dict.fromkeys(["validation", "val", "valid", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}
EXCLUSIONS = {
    "on_two_sides": "Its patient, or one with the same picture, is also in validation or test",
    "held_out": "Due for test, but its patient is kept on another side",
}


class SplitSettings(Section):
    kind: Literal["patient", "vendor", "site", "date", "column"] = "patient"
    """What decides who is tested: chance, `hold_out` (vendor, site), `test_from` or `column`."""
    test: float = Field(0.2, gt=0, lt=1)
    """The share of patients drawn for test."""
    validation: float = Field(0.1, ge=0, lt=1)
    """The share of patients drawn for validation."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Another seed draws every patient anew."""
    hold_out: str | None = None
    """With kind vendor or site: the one that goes to test."""
    test_from: date | None = None
    """With kind date: patients with a radiograph on or after this day go to test."""
    column: str | None = None
    """With kind column: the column that says train, validation or test, such as published_split."""
    minor_vendors: float = Field(0.05, ge=0, lt=1)
    """With kind patient: a vendor with less than this share of radiographs is in test only."""
    anonymise_vendors: bool = False
    """Call the vendors V1, V2 and so on, and the minor ones VO, in everything after the split."""
    annotated_to_test: bool = False
    """Patients with a radiograph that a reader of `localize.boxes` read go to test."""
    keep: str | None = None
    """A copy of an out/split.csv, such as another study's, whose patients stay where they were."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation together leave no patients to train on")
        uses = {"hold_out": ("vendor", "site"), "test_from": ("date",), "column": ("column",)}
        for name, kinds in uses.items():
            if self.kind in kinds and getattr(self, name) is None:
                raise ValueError(f"kind: {self.kind} needs {name}")
            if self.kind not in kinds and getattr(self, name) is not None:
                raise ValueError(f"{name} needs kind: {' or '.join(kinds)}")
        return self


def minor_in(rows: pd.DataFrame, settings: SplitSettings) -> set[str]:
    below = settings.minor_vendors if settings.kind == "patient" else 0
    return minor_vendors(rows, below=below, together=settings.test)


def _by_patient(rows: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    # A vendor may become minor as data is added. What an earlier split placed stays placed.
    minor = rows.vendor.isin(minor_in(rows, settings)) & ~rows.listed
    return minor.map({True: TEST, False: np.nan})


def _by_name(rows: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    names, wanted = rows[settings.kind].str.lower(), str(settings.hold_out).lower()
    require_known(wanted, set(names.unique()) - {""}, where="split.hold_out", what=settings.kind)
    return (names == wanted).map({True: TEST, False: np.nan})


def _by_date(rows: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    return (rows.study_date >= str(settings.test_from)).map({True: TEST, False: np.nan})


def _by_column(rows: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    column = column_name(str(settings.column))
    require_known(column, rows.columns, where="split.column", what="column")
    return _side_numbers(rows[column].set_axis(rows.image_id), column).set_axis(rows.index)


# Each kind gives the side it asks for each row, or NaN where it leaves that open.
KINDS: dict[str, Callable[[pd.DataFrame, SplitSettings], pd.Series]] = {
    "patient": _by_patient,
    "vendor": _by_name,
    "site": _by_name,
    "date": _by_date,
    "column": _by_column,
}


def _side_numbers(cells: pd.Series, where: str) -> pd.Series:
    words = cells.astype(str).str.strip().str.lower()
    sides = words.map(SPELLINGS).astype(float)
    unknown = cells[sides.isna() & (words != "")]
    if len(unknown):
        raise InputError(
            "unknown_side",
            f'{where}, at {unknown.index[0]}: "{unknown.iloc[0]}" is not a side of the split. '
            "Write train, validation or test.",
        )
    return sides


def read_split(path: Path) -> pd.DataFrame:
    """An earlier split, with each row's `side` as a number."""
    table = read_table(path, expected=COLUMNS)
    if missing := [column for column in COLUMNS if column not in table]:
        raise InputError(
            "missing_column",
            f"{path} has no column {missing[0]}. Name a copy of an out/split.csv.",
        )
    cells = table.split.set_axis([f"row {number}" for number in table.index])
    sides = _side_numbers(cells, str(path)).set_axis(table.index)
    return table.assign(side=sides, split=sides.map(dict(enumerate(SIDES))))


def split_patients(
    cohort: pd.DataFrame,
    settings: SplitSettings,
    *,
    earlier: pd.DataFrame | None = None,
    question_sources: Collection[str] | None = None,
    annotated: Collection[str] = (),
) -> pd.DataFrame:
    """The cohort with `split` (blank if excluded) and `listed` (the earlier split names the row).

    `question_sources` are the last phase's. Patients outside them only serve earlier phases, which
    need a test side too, so they are drawn by chance whatever the kind. `annotated` are the
    hashes of files that are due for test, unless the earlier split lists them.
    """
    kept = _kept_sides(cohort, earlier)
    cohort = cohort.assign(listed=earlier is not None and cohort.image_id.isin(earlier.image_id))
    rows = cohort[cohort.excluded == ""]
    asked = KINDS[settings.kind](rows, settings)
    if settings.kind != "patient" and not (asked == TEST).any():
        raise InputError(
            "empty_test",
            f"params.yaml, split: kind: {settings.kind} sends no radiograph of the cohort to test. "
            f"Check {'split.test_from' if settings.kind == 'date' else 'the column'} against the "
            "data, or use kind: patient.",
        )
    if annotated:
        asked = asked.mask(rows.file_hash.isin(annotated) & ~rows.listed, TEST)
    wanted = asked.groupby(rows.patient_group).transform("max")
    side = kept.groupby(cohort.patient_group).transform("max").loc[rows.index]
    side = side.fillna(wanted.where(wanted > TRAIN))

    in_question = rows.source.isin(question_sources or rows.source.unique())
    in_question = in_question.groupby(rows.patient_group).transform("any")
    untested = wanted.notna() | (in_question & (settings.kind not in ("patient", "column")))
    validation = _still_to_validate(rows.patient_group[wanted < TEST], side, settings)
    for free, shares in (
        (side.isna() & ~untested, {"test": settings.test, "validation": settings.validation}),
        (side.isna() & untested, {"test": 0, "validation": validation}),
    ):
        if free.any():
            dealt = deal(rows[free], **shares, seed=settings.seed)
            side[free] = rows.patient_group[free].map(dealt)

    cohort["split"] = side.map(dict(enumerate(SIDES))).reindex(cohort.index, fill_value="")
    outvoted = (asked < wanted) & (wanted == side) & ~rows.listed
    for cause, out in {
        "on_two_sides": outvoted | (kept.loc[rows.index] < side),
        "held_out": (asked == TEST) & (side < TEST),
    }.items():
        marks = [cause, f"{EXCLUSIONS[cause]}.", ""]
        cohort.loc[out.index[out], ["excluded", "detail", "split"]] = marks
    return cohort


def _kept_sides(cohort: pd.DataFrame, earlier: pd.DataFrame | None) -> pd.Series:
    """Each row's earlier side: its patient's, or, if the patient's id has changed, its own."""
    if earlier is None:
        return pd.Series(np.nan, index=cohort.index)
    by_patient, by_image = (
        cohort[key].map(earlier[earlier[key] != ""].groupby(key).side.max())
        for key in ("patient_id", "image_id")
    )
    sides = by_patient.fillna(by_image).astype(float)
    if sides.isna().all():
        raise InputError(
            "unrelated_split",
            "params.yaml, split.keep: that file places no patient or radiograph of this study. "
            "Name a copy of this study's out/split.csv, as it was written.",
        )
    return sides


def _still_to_validate(groups: pd.Series, side: pd.Series, settings: SplitSettings) -> float:
    """The share drawn for validation among patients who cannot be drawn for test.

    `groups` are those that the user's column keeps out of test. Its validation side stands as it
    is, unless it is a token one (Kermany's has 16 images).
    """
    given = groups[side.loc[groups.index] == VALIDATION].nunique()
    return 0 if given > settings.validation * groups.nunique() / 2 else settings.validation
