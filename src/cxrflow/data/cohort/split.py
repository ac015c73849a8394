"""Put each patient, with every patient who may be the same person, on one side."""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from cxrflow.data.cohort.phases import EVERY_OTHER_LABEL
from cxrflow.data.cohort.shares import assign
from cxrflow.data.cohort.split_history import kept_sides
from cxrflow.data.cohort.strata import TEST, TRAIN, VALIDATION
from cxrflow.data.cohort.vendors import minor_vendors
from cxrflow.data.sheets.spellings import each
from cxrflow.data.sheets.table import column_name, read_table
from cxrflow.data.splits import SPLITS
from cxrflow.errors import InputError
from cxrflow.section import Section
from cxrflow.suggestions import require_known

COLUMNS = ["image_id", "patient_id", "split"]
SPELLINGS = {
    **dict.fromkeys(["train", "training", "train_val", "trainval"], TRAIN),
    **dict.fromkeys(["validation", "val", "valid", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}
EXCLUSIONS = {
    "on_two_sides": "Its patient, or one who may be the same, is also in validation or test",
    "held_out": "Due for test, but its patient is kept on another side",
    "not_held_out": "Its patient is in test, but it is not among those held out",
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
    return rows.vendor.isin(minor_in(rows, settings)).map({True: TEST, False: np.nan})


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
    return table.assign(side=sides, split=sides.map(dict(enumerate(SPLITS))))


def split_patients(
    cohort: pd.DataFrame,
    settings: SplitSettings,
    *,
    earlier: pd.DataFrame | None = None,
    question_sources: Collection[str] | None = None,
    classes: Mapping[str, Collection[str]] | None = None,
    annotated: Collection[str] = (),
) -> pd.DataFrame:
    """The cohort with `split` (blank if excluded) and `listed` (the earlier split names the row).

    `question_sources` and `classes` are the last phase's. Patients outside those sources only serve
    earlier phases, which need a test side too, so they are drawn by chance whatever the kind.
    `annotated` are the hashes of files that are due for test.
    """
    kept, listed = _kept_sides(cohort, earlier)
    cohort = cohort.assign(listed=listed)
    rows = cohort[cohort.excluded == ""]
    asked = KINDS[settings.kind](rows, settings)
    if settings.kind != "patient" and not (asked == TEST).any():
        raise InputError(
            "empty_test",
            f"params.yaml, split: kind: {settings.kind} sends no radiograph of the cohort to test. "
            f"Check {'split.test_from' if settings.kind == 'date' else 'the column'} against the "
            "data, or use kind: patient.",
        )
    side = kept.groupby(cohort.patient_group).transform("max").loc[rows.index]
    read = rows.file_hash.isin(annotated) if annotated else pd.Series(False, rows.index)
    on_top = read | ((asked == TEST) & (settings.kind == "patient"))
    # A vendor may become minor, or a radiograph be read, after it was placed. It stays placed.
    stays = on_top & rows.listed & (side < TEST)
    asked = asked.mask(on_top & ~stays, TEST).mask(stays & (settings.kind == "patient"))
    wanted = asked.groupby(rows.patient_group).transform("max")
    side = side.fillna(wanted.where(wanted > TRAIN))

    in_question = rows.source.isin(question_sources or rows.source.unique())
    by_chance = settings.kind in ("patient", "column")
    untested = wanted.notna() | (_of_any(in_question, rows) & (not by_chance))
    # The shares are of those who are drawn, the ones that an earlier split placed among them.
    counted = ~_of_any(on_top, rows) & ~(wanted > TRAIN) & ~(kept.loc[rows.index] < side)
    drawn = rows.assign(side=side, classes=_classes(rows.label, in_question, classes or {}))
    for pool, test, validation in (
        (counted & ~untested, settings.test, settings.validation),
        (counted & untested & (side != TEST), 0, _still_to_validate(rows, wanted, settings)),
    ):
        if (free := pool & side.isna()).any():
            sides = assign(drawn[pool], test=test, validation=validation, seed=settings.seed)
            side[free] = rows.patient_group[free].map(sides)

    cohort["split"] = side.map(dict(enumerate(SPLITS))).reindex(cohort.index, fill_value="")
    outvoted = (asked < wanted) & (wanted == side) & ~rows.listed
    foreign = {"patient": False, "date": wanted != TEST, "column": asked < TEST}.get(
        settings.kind, asked != TEST
    )
    for cause, out in {
        "not_held_out": (side == TEST) & foreign & in_question & ~_of_any(read, rows),
        "on_two_sides": outvoted | (kept.loc[rows.index] < side),
        "held_out": (asked == TEST) & (side < TEST),
    }.items():
        marks = [cause, f"{EXCLUSIONS[cause]}.", ""]
        cohort.loc[out.index[out], ["excluded", "detail", "split"]] = marks
    return cohort


def _of_any(marked: pd.Series, rows: pd.DataFrame) -> pd.Series:
    """Whether any row of each row's patient group is marked."""
    return marked.groupby(rows.patient_group).transform("any")


def _classes(
    labels: pd.Series, in_question: pd.Series, classes: Mapping[str, Collection[str]]
) -> pd.Series:
    """Each row's classes, joined by |. A label that is in no class is a class of its own."""
    members = {f"class {name}": {*map(str.lower, own)} for name, own in classes.items()}
    rest = [name for name, own in members.items() if EVERY_OTHER_LABEL in own]

    def of(cell: str) -> str:
        named = [name for name, own in members.items() if own.intersection(cell.split("|"))]
        return "|".join(named or rest or [cell]) if cell else ""

    earlier = "earlier " + labels.str.replace("|", "|earlier ", regex=False)
    return each(labels, of).astype(str).where(in_question, earlier)


def _kept_sides(cohort: pd.DataFrame, earlier: pd.DataFrame | None) -> tuple[pd.Series, pd.Series]:
    if earlier is None:
        return pd.Series(np.nan, cohort.index), pd.Series(False, cohort.index)
    kept = kept_sides(cohort, earlier)
    if kept.side.isna().all():
        raise InputError(
            "unrelated_split",
            "params.yaml, split.keep: that file places no patient or radiograph of this study. "
            "Name a copy of this study's out/split.csv, as it was written.",
        )
    return kept.side, kept.listed


def _still_to_validate(rows: pd.DataFrame, wanted: pd.Series, settings: SplitSettings) -> float:
    """The share drawn for validation among patients who cannot be drawn for test.

    The validation side of the user's column stands as it is, unless it is a token one (Kermany's
    has 16 images).
    """
    given, untested = (
        rows.patient_group[own].nunique() for own in (wanted == VALIDATION, wanted < TEST)
    )
    return 0 if given > settings.validation * untested / 2 else settings.validation
