"""Put each patient on one side, and choose each phase's radiographs."""

import pandas as pd

from cxrflow.atomic import write_json, writing
from cxrflow.data.cohort.expectations import check_split, require_passed
from cxrflow.data.cohort.flow import flow, write_excluded
from cxrflow.data.cohort.phases import write_phase
from cxrflow.data.cohort.rules import admit_masked
from cxrflow.data.cohort.selection import mark_unused, select
from cxrflow.data.cohort.split import COLUMNS, EXCLUSIONS, minor_in, read_split, split_patients
from cxrflow.data.cohort.split_history import kept_sides
from cxrflow.data.cohort.vendors import anonymise, pseudonyms
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import SPLITS
from cxrflow.errors import InputError
from cxrflow.log import log
from cxrflow.study.layout import Study
from cxrflow.study.readers import read_annotations
from cxrflow.study.split_history import load_history, require_unchanged, save_history


def run(study: Study) -> None:
    params, settings = study.params, study.params.split
    cohort, masked = admit_masked(pd.read_parquet(study.cohort), params.segment.source)
    kept = _kept_split(study) if settings.keep else None
    history = load_history(study, kept)
    known = kept_sides(cohort, history).side.notna() if history is not None else None
    earlier = pd.concat([history, kept]) if known is not None and known.any() else kept
    minor = minor_in(cohort[cohort.excluded == ""], settings)
    annotated = set(read_annotations(study)["image_id"]) if settings.annotated_to_test else ()
    cohort = split_patients(
        cohort,
        settings,
        earlier=earlier,
        question_sources=params.phases[-1].sources,
        classes=params.phases[-1].classes,
        annotated=annotated,
    )
    # A cap must draw the same radiographs again once the new ones are in the history too.
    placed = cohort = cohort.assign(listed=kept is not None and cohort.image_id.isin(kept.image_id))
    if known is not None and (count := cohort.patient_id[known & (cohort.split != "")].nunique()):
        log.info(f"{count:,} patients keep their earlier side. Another split.seed draws all anew.")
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

    phases, causes = zip(*(select(cohort, phase, settings) for phase in params.phases), strict=True)
    cohort = mark_unused(cohort, causes, masked)
    used, excluded = cohort[cohort.excluded == ""], cohort[cohort.excluded != ""]
    checks = check_split(used, phases, params.validation)
    write_json(study.split_checks, [check.counts() for check in checks])
    require_passed(checks)

    with writing(study.split) as scratch:
        write_table(used[COLUMNS], scratch)
        require_unchanged(study, scratch)
    save_history(study, history, placed, kept)
    with writing(study.radiographs) as scratch:
        used.to_parquet(scratch, index=False)
    with writing(study.phases) as scratch:
        for phase in phases:
            write_phase(phase, scratch / f"{phase.name}.parquet")
    write_excluded(cohort, study.excluded)
    write_json(study.flow, flow(cohort, params.cohort, phases[-1].rows.image_id))

    sides = ", ".join(f"{(used.split == side).sum():,} {side}" for side in SPLITS)
    log.info(f"Wrote out/split.csv ({sides}) and out/excluded.csv ({len(excluded):,} left out).")
    for phase in phases:
        counts = zip(phase.classes, phase.targets.sum(axis=0), strict=True)
        log.info(f"Phase {phase.name}, {phase.task}: {', '.join(f'{c} {n:,}' for c, n in counts)}.")
    if phases[-1].task == "binary":
        log.info(
            f"A high score will mean {phases[-1].classes[-1]}, the last of the phase's `classes`."
        )


def _kept_split(study: Study) -> pd.DataFrame:
    path = (study.root / str(study.params.split.keep)).resolve()
    if path == study.split.resolve():
        raise InputError(
            "keep_is_output",
            "params.yaml, split.keep: DVC deletes out/split.csv before it splits again. Copy it "
            "(`dvc checkout out/split.csv` brings it back; then `cp out/split.csv kept-split.csv`) "
            "and name the copy.",
        )
    return read_split(path)
