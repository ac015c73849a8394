"""From the validated cohort to its split and each phase's radiographs."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from cxrflow.data.cohort.folds import draw_folds, pool_development, require_filled, with_folds
from cxrflow.data.cohort.phases import Phase, PhaseData
from cxrflow.data.cohort.rules import admit_masked
from cxrflow.data.cohort.selection import mark_unused, require_patients, select
from cxrflow.data.cohort.split import EXCLUSIONS, SplitSettings, minor_in, split_patients
from cxrflow.data.cohort.split_history import earlier_splits
from cxrflow.data.cohort.vendors import anonymise, pseudonyms
from cxrflow.log import log


def split_cohort(
    cohort: pd.DataFrame,
    settings: SplitSettings,
    phases: Sequence[Phase],
    *,
    history: pd.DataFrame | None,
    kept: pd.DataFrame | None,
    annotated: Collection[str],
    mask_source: str | None,
) -> tuple[pd.DataFrame, Sequence[PhaseData]]:
    """Every row with its `split`, `excluded` unless a phase or the U-Net uses it; and the phases.

    `history` is the study's own earlier splits, and `kept` the table that `split.keep` names.
    `annotated` are the hashes of files that must go to test. The rows' `split` is as it was drawn,
    for the history: `pool_development` gives the one in use, which the phases already have.
    """
    cohort, masked = admit_masked(cohort, mask_source)
    known = pd.Series(False, cohort.index)
    if history is not None:
        known = earlier_splits(cohort, history).split.notna()
    earlier = pd.concat([history, kept], ignore_index=True) if known.any() else kept
    minor = minor_in(cohort[cohort.excluded == ""], settings)
    cohort = split_patients(
        cohort,
        settings,
        earlier=earlier,
        question_sources=phases[-1].sources,
        classes=phases[-1].classes,
        annotated=annotated,
    )
    # A cap must draw the same radiographs again once the new ones are in the history too.
    cohort["pinned"] = kept is not None and cohort.image_id.isin(kept.image_id)

    if count := cohort.patient_id[known & (cohort.split != "")].nunique():
        log.info(f"{count:,} patients keep their earlier split. Another split.seed draws all anew.")
    for cause, count in cohort.excluded[cohort.excluded.isin(EXCLUSIONS)].value_counts().items():
        log.info(f"{count:,} left out as {cause}. {EXCLUSIONS[str(cause)]}.")
    if minor:
        unless = " unless kept elsewhere" if earlier is not None else ""
        log.info(f"Minor vendors, in test only{unless}: {', '.join(sorted(minor))}.")
    if settings.anonymise_vendors:
        names = pseudonyms(cohort.vendor[cohort.excluded == ""], minor)
        cohort = anonymise(cohort, names)
        key = ", ".join(f"{alias} is {name}" for name, alias in names.items())
        log.info(f"Vendors: {key or 'none is recorded'}.")

    data, causes = zip(*(select(cohort, phase, settings) for phase in phases), strict=True)
    folds = pd.Series()
    if settings.folds:
        before = _earlier_folds(cohort, earlier)
        folds = draw_folds(data[-1].rows, before, folds=settings.folds, seed=settings.seed)
    data = tuple(replace(one, rows=pool_development(with_folds(one.rows, folds))) for one in data)
    if settings.folds:
        for one, phase in reversed(list(zip(data, phases, strict=True))):
            if one.rows.fold.any():
                require_filled(one, settings.folds)
            require_patients(one, phase, settings)
    return with_folds(mark_unused(cohort, causes, masked), folds), data


def _earlier_folds(cohort: pd.DataFrame, earlier: pd.DataFrame | None) -> pd.Series:
    """By patient group. Patients of two folds who turn out to be one person join the later."""
    if earlier is None:
        return pd.Series()
    return earlier_splits(cohort, earlier).fold.groupby(cohort.patient_group).max()
