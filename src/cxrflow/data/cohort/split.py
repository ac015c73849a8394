"""Assign each patient, with every patient who may be the same person, to one split."""

from collections.abc import Callable, Collection, Mapping
from datetime import date
from pathlib import Path
from typing import Literal, Self

import pandas as pd
from pydantic import Field, ValidationInfo, field_validator, model_validator

from cxrflow.data.cohort.phases import EVERY_OTHER_LABEL
from cxrflow.data.cohort.split_history import earlier_splits
from cxrflow.data.cohort.stratified import as_ordered, assign_stratified
from cxrflow.data.cohort.vendors import minor_vendors
from cxrflow.data.sheets.spellings import each
from cxrflow.data.sheets.table import column_name, read_table
from cxrflow.data.splits import NO_FOLD, TEST, TRAIN, VALIDATION
from cxrflow.errors import InputError
from cxrflow.section import Section
from cxrflow.suggestions import require_known

COLUMNS = ["image_id", "patient_id", "split"]
SPELLINGS = {
    **dict.fromkeys(["train", "training", "train_val", "trainval"], TRAIN),
    **dict.fromkeys(["validation", "val", "valid", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}
TEST_SHARE = 0.2
EXCLUSIONS = {
    "on_two_sides": "Its patient, or one who may be the same, is also in validation or test",
    "held_out": "Due for test, but its patient is kept in another split",
    "not_held_out": "Its patient is in test, but it is not among those held out",
}


class SplitSettings(Section):
    kind: Literal["patient", "vendor", "site", "date", "column"] = "patient"
    """What decides who is tested: chance, `hold_out` (vendor, site), `test_from` or `column`."""
    test: float = Field(TEST_SHARE, ge=0, lt=1)
    """The share of patients drawn for test. With kind patient, 0 cross-validates everyone."""
    folds: int | None = Field(None, ge=2, le=20)
    """Cross-validate the last phase's patients outside the test set, in this many folds."""
    validation: float = Field(0.1, ge=0, lt=1)
    """The share of patients drawn for validation. With `folds`, only of earlier phases' own."""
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

    @field_validator("test")
    @classmethod
    def _other_kinds_always_test(cls, share: float, info: ValidationInfo) -> float:
        """They name their test patients, and draw by this share only for earlier phases."""
        return share if share or info.data.get("kind") == "patient" else TEST_SHARE

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation together leave no patients to train on")
        if not self.test and not self.folds:
            raise ValueError("test: 0 leaves nothing to evaluate on without folds. Add folds: 5")
        if not self.test and self.annotated_to_test:
            raise ValueError("test: 0 tests nobody, but annotated_to_test does. Remove one of them")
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
    return rows.vendor.isin(minor_in(rows, settings)).map({True: TEST})


def _by_name(rows: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    names, wanted = rows[settings.kind].str.lower(), str(settings.hold_out).lower()
    require_known(wanted, set(names.unique()) - {""}, where="split.hold_out", what=settings.kind)
    return (names == wanted).map({True: TEST})


def _by_date(rows: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    return (rows.study_date >= str(settings.test_from)).map({True: TEST})


def _by_column(rows: pd.DataFrame, settings: SplitSettings) -> pd.Series:
    column = column_name(str(settings.column))
    require_known(column, rows.columns, where="split.column", what="column")
    return _split_names(rows[column].set_axis(rows.image_id), column).set_axis(rows.index)


# Each kind gives the split that it requests for each row, or NaN where it leaves that open.
KINDS: dict[str, Callable[[pd.DataFrame, SplitSettings], pd.Series]] = {
    "patient": _by_patient,
    "vendor": _by_name,
    "site": _by_name,
    "date": _by_date,
    "column": _by_column,
}


def _split_names(cells: pd.Series, where: str) -> pd.Series:
    words = cells.astype(str).str.strip().str.lower()
    splits = words.map(SPELLINGS)
    unknown = cells[splits.isna() & (words != "")]
    if len(unknown):
        raise InputError(
            "unknown_side",
            f'{where}, at {unknown.index[0]}: "{unknown.iloc[0]}" is not a split. '
            "Write train, validation or test.",
        )
    return splits


def read_split(path: Path) -> pd.DataFrame:
    """A copy of an out/split.csv. A blank `split`, and a `fold` of 0, are NaN."""
    table = read_table(path, expected=COLUMNS)
    if missing := [column for column in COLUMNS if column not in table]:
        raise InputError(
            "missing_column",
            f"{path} has no column {missing[0]}. Name a copy of an out/split.csv.",
        )
    cells = table.split.set_axis([f"row {number}" for number in table.index])
    if "fold" in table:
        fold = pd.to_numeric(table.fold, errors="coerce")
        table = table.assign(fold=fold.where((fold > NO_FOLD) & (fold % 1 == 0)))
    return table.assign(split=_split_names(cells, str(path)).set_axis(table.index))


def split_patients(
    cohort: pd.DataFrame,
    settings: SplitSettings,
    *,
    earlier: pd.DataFrame | None = None,
    question_sources: Collection[str] | None = None,
    classes: Mapping[str, Collection[str]] | None = None,
    annotated: Collection[str] = (),
) -> pd.DataFrame:
    """The cohort with `split` (blank if excluded) and `pinned` (`earlier` names the radiograph).

    `question_sources` and `classes` are the last phase's. Patients outside those sources only serve
    earlier phases, which need a test set too, so they are drawn by chance whatever the kind.
    `annotated` are the hashes of files that must go to test.
    """
    kept, pinned = _kept_splits(cohort, earlier)
    if not settings.test:
        kept = kept.mask(kept == TEST, TRAIN)
    cohort = cohort.assign(pinned=pinned)
    rows = cohort[cohort.excluded == ""]
    asked = as_ordered(KINDS[settings.kind](rows, settings))
    if settings.kind != "patient" and not (asked == TEST).any():
        raise InputError(
            "empty_test",
            f"params.yaml, split: kind: {settings.kind} sends no radiograph of the cohort to test. "
            f"Check {'split.test_from' if settings.kind == 'date' else 'the column'} against the "
            "data, or use kind: patient.",
        )
    split = kept.groupby(cohort.patient_group).transform("max").loc[rows.index]
    outranked = kept.loc[rows.index] < split
    is_annotated = rows.file_hash.isin(annotated) if annotated else pd.Series(False, rows.index)
    extra_test = is_annotated | ((asked == TEST) & (settings.kind == "patient"))
    # A radiograph keeps its split even if it is annotated later, or its vendor becomes minor.
    stays = extra_test & rows.pinned & (split < TEST)
    asked = asked.mask(extra_test & ~stays, TEST).mask(stays & (settings.kind == "patient"))
    group_asked = asked.groupby(rows.patient_group).transform("max")
    split = split.fillna(group_asked.where(group_asked > TRAIN))

    in_question = rows.source.isin(question_sources or rows.source.unique())
    by_chance = settings.kind in ("patient", "column")
    never_test = group_asked.notna() | (_of_any(in_question, rows) & (not by_chance))
    # The shares apply to patients who are drawn at random, now or in an earlier split.
    counted = ~_of_any(extra_test, rows) & ~(group_asked > TRAIN) & ~outranked
    drawn = rows.assign(split=split, classes=_classes(rows.label, in_question, classes or {}))
    for pool, test, validation in (
        (counted & ~never_test, settings.test, settings.validation),
        (counted & never_test & (split != TEST), 0, _validation_share(rows, group_asked, settings)),
    ):
        if (free := pool & split.isna()).any():
            new = assign_stratified(
                drawn[pool], test=test, validation=validation, seed=settings.seed
            )
            split = split.fillna(as_ordered(rows.patient_group.map(new).where(free)))

    cohort["split"] = split.astype(str).reindex(cohort.index, fill_value="")
    overruled = (asked < group_asked) & (group_asked == split) & ~rows.pinned
    unfit_for_test = {"patient": False, "date": group_asked != TEST, "column": asked < TEST}.get(
        settings.kind, asked != TEST
    )
    tested = (split == TEST) & in_question & ~_of_any(is_annotated, rows)
    for cause, out in {
        "not_held_out": tested & unfit_for_test,
        "on_two_sides": overruled | outranked,
        "held_out": (asked == TEST) & (split < TEST),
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


def _kept_splits(cohort: pd.DataFrame, earlier: pd.DataFrame | None) -> tuple[pd.Series, pd.Series]:
    if earlier is None:
        return as_ordered(pd.Series("", cohort.index)), pd.Series(False, cohort.index)
    kept = earlier_splits(cohort, earlier)
    if kept.split.isna().all():
        raise InputError(
            "unrelated_split",
            "params.yaml, split.keep: that file names no patient or radiograph of this study. "
            "Name a copy of this study's out/split.csv, as it was written.",
        )
    return kept.split, kept.pinned


def _validation_share(rows: pd.DataFrame, wanted: pd.Series, settings: SplitSettings) -> float:
    """The share drawn for validation among patients who cannot be drawn for test.

    The validation set of the user's column stands as it is, unless it is a token one (Kermany's
    has 16 images).
    """
    given, untested = (
        rows.patient_group[own].nunique() for own in (wanted == VALIDATION, wanted < TEST)
    )
    return 0 if given > settings.validation * untested / 2 else settings.validation
