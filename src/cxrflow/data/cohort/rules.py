"""Which radiographs belong in the study (after Zhang 2021, Patient Data Sets)."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

import pandas as pd
from pydantic import Field, model_validator

from cxrflow.data.sheets.spellings import has_label, labels_in
from cxrflow.errors import InputError
from cxrflow.section import Section
from cxrflow.suggestions import require_known

Copies = Literal["copies", "all", "none"]


class CohortSettings(Section):
    views: list[str] | None = Field(None, min_length=1)
    """The views to keep, such as [PA, AP]. By default, every view."""
    blank_view: Literal["keep", "exclude"] = "keep"
    """What becomes of a radiograph whose view is not recorded."""
    body_parts: list[str] | None = Field(["chest", "thorax", "torax", "lung"], min_length=1)
    """A recorded body part must contain one of these words; null keeps every body part."""
    min_age: float | None = Field(None, ge=0)
    """The lowest age kept, in years. A radiograph with no age is kept."""
    dates: dict[str, tuple[date, date]] = Field(default_factory=dict)
    """For a label, the first and last study date kept. Undated radiographs with it are excluded."""
    days_from_test: tuple[float, float] | None = None
    """The days kept around the reference test, such as [-5, 14]. One with no test is kept."""
    exclude_unprocessed: Copies = "copies"
    """Which FOR PROCESSING images go: `copies` (of a processed one), `all` or `none`."""
    exclude_derived: Copies = "copies"
    """Which DERIVED images go: `copies` (of an original), `all` or `none`."""
    one_per_examination: bool = False
    """Keep one radiograph of each examination: PA before AP before others, then the latest."""

    @model_validator(mode="after")
    def _windows_run_forward(self) -> Self:
        for window in (self.days_from_test, *self.dates.values()):
            if window and sorted(window) != list(window):
                raise ValueError(
                    f"the window from {window[0]} to {window[1]} ends before it starts"
                )
        return self


@dataclass(frozen=True)
class Rule:
    cause: str
    words: str
    """For the flow chart; a format string over the settings, `s`."""
    is_on: Callable[[CohortSettings], object]
    excludes: Callable[[pd.DataFrame, CohortSettings], pd.Series]


def _other_body_part(rows: pd.DataFrame, settings: CohortSettings) -> pd.Series:
    words = "|".join(map(re.escape, settings.body_parts or ()))
    return (rows.body_part != "") & ~rows.body_part.str.contains(words, case=False)


def _other_view(rows: pd.DataFrame, settings: CohortSettings) -> pd.Series:
    return ~rows.view.str.lower().isin(["", *(view.lower() for view in settings.views or ())])


def _outside_dates(rows: pd.DataFrame, settings: CohortSettings) -> pd.Series:
    outside = pd.Series(False, index=rows.index)
    for label, (first, last) in settings.dates.items():
        inside = rows.study_date.between(first.isoformat(), last.isoformat())
        outside |= has_label(rows.label, [label]) & ~inside
    return outside


def _far_from_test(rows: pd.DataFrame, settings: CohortSettings) -> pd.Series:
    days = rows.days_from_test
    return days.notna() & ~days.between(*settings.days_from_test or ())


def _examination(rows: pd.DataFrame) -> list[pd.Series]:
    """Keys that are equal within an examination. A radiograph that names none stands alone."""
    key = rows.image_id
    for column in ("study_date", "accession", "study_uid"):
        key = rows[column].where(rows[column] != "", key)
    return [rows.source, rows.patient_id, key]


def _copies(rows: pd.DataFrame, marked: pd.Series, which: Copies) -> pd.Series:
    # Some vendors mark every image DERIVED, so the mark alone does not make a copy.
    if which == "all" or not marked.any():
        return marked
    return marked & (~marked).groupby([*_examination(rows), rows.view]).transform("any")


def _further_images(rows: pd.DataFrame, _: CohortSettings) -> pd.Series:
    # A repeat exposure is made because the first was poor, so the latest is the one that was read.
    best_first = rows.assign(rank=rows.view.map({"PA": 0, "AP": 1}).fillna(2)).sort_values(
        ["rank", "study_time", "image_id"], ascending=[True, False, True]
    )
    return best_first.groupby(_examination(best_first)).cumcount().reindex(rows.index) > 0


RULES = (
    Rule("body_part", "Another body part", lambda s: s.body_parts, _other_body_part),
    Rule("view", "Another view", lambda s: s.views, _other_view),
    Rule(
        "blank_view",
        "View not recorded",
        lambda s: s.blank_view == "exclude",
        lambda rows, s: rows.view == "",
    ),
    Rule(
        "age",
        "Younger than {s.min_age:g} years",
        lambda s: s.min_age,
        lambda rows, s: rows.age < s.min_age,
    ),
    Rule("date", "Not dated within its label's window", lambda s: s.dates, _outside_dates),
    Rule(
        "days_from_test",
        "Outside {s.days_from_test[0]:+g} to {s.days_from_test[1]:+g} days from the reference test",
        lambda s: s.days_from_test,
        _far_from_test,
    ),
    Rule(
        "unprocessed",
        "Unprocessed image",
        lambda s: s.exclude_unprocessed != "none",
        lambda rows, s: _copies(rows, rows.presentation == "for processing", s.exclude_unprocessed),
    ),
    Rule(
        "derived",
        "Derived image",
        lambda s: s.exclude_derived != "none",
        lambda rows, s: _copies(rows, rows.image_type == "derived", s.exclude_derived),
    ),
    Rule(
        "same_examination",
        "Further radiograph of one examination",
        lambda s: s.one_per_examination,
        _further_images,
    ),
)


def rule_words(settings: CohortSettings) -> dict[str, str]:
    """The cause and wording of each rule that is on, in the order they apply."""
    return {rule.cause: rule.words.format(s=settings) for rule in RULES if rule.is_on(settings)}


def only_masked(rows: pd.DataFrame) -> pd.Series:
    """Readable radiographs with a lung mask but no label: of use to the U-Net alone."""
    return (rows.excluded == "unlabelled") & (rows["mask"] != "") & (rows.pixel_hash != "")


def admit_masked(cohort: pd.DataFrame, source: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """Let the U-Net's `source` use its masks, labelled or not. Also says which rows those are."""
    masked = (cohort.source == source) & (cohort["mask"] != "")
    cohort = cohort.copy()
    cohort.loc[masked & only_masked(cohort), ["excluded", "detail"]] = ""
    return cohort, masked


def apply_rules(manifest: pd.DataFrame, settings: CohortSettings) -> pd.DataFrame:
    """The manifest, each radiograph that a rule excludes marked with the first such rule."""
    for label in settings.dates:
        require_known(label.lower(), labels_in(manifest.label), where="cohort.dates", what="label")
    cohort = manifest.copy()
    left = (cohort.excluded == "") | only_masked(cohort)
    words = rule_words(settings)
    for rule in RULES:
        if rule.cause in words:
            out = rule.excludes(cohort[left], settings).reindex(cohort.index, fill_value=False)
            cohort.loc[out, ["excluded", "detail"]] = [rule.cause, f"{words[rule.cause]}."]
            left &= ~out
    return cohort


def require_some(cohort: pd.DataFrame) -> None:
    if not (cohort.excluded == "").any():
        counts = ", ".join(f"{c} {n}" for c, n in cohort.excluded.value_counts().items())
        raise InputError(
            "empty_cohort",
            f"No radiograph is left in the cohort. Excluded, by cause: {counts}. "
            "Loosen the rules under `cohort` in params.yaml.",
        )


def unjudged(rows: pd.DataFrame, settings: CohortSettings) -> dict[str, int]:
    """For each rule that keeps radiographs it cannot judge, how many of `rows` lack its value."""
    blanks = {
        "views": rows.view == "",
        "min_age": rows.age.isna(),
        "days_from_test": rows.days_from_test.isna(),
    }
    return {
        name: int(blank.sum())
        for name, blank in blanks.items()
        if getattr(settings, name) and blank.any()
    }
