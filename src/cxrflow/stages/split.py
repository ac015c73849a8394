"""Assign each patient to train, validation or test, and choose each phase's radiographs."""

import pandas as pd

from cxrflow.atomic import write_json, writing
from cxrflow.data.cohort.build import split_cohort
from cxrflow.data.cohort.expectations import check_split, require_passed
from cxrflow.data.cohort.flow import flow, write_excluded
from cxrflow.data.cohort.folds import FEWEST_TESTED, pool_development
from cxrflow.data.cohort.phases import write_phase
from cxrflow.data.cohort.split import COLUMNS
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import NO_FOLD, SPLITS, TEST
from cxrflow.log import log
from cxrflow.study.layout import Study
from cxrflow.study.readers import read_annotations
from cxrflow.study.split_history import load_history, load_kept, require_unchanged, save_history


def run(study: Study) -> None:
    params, kept = study.params, load_kept(study)
    history = load_history(study, kept)
    cohort, phases = split_cohort(
        pd.read_parquet(study.cohort),
        params.split,
        params.phases,
        history=history,
        kept=kept,
        annotated=set(read_annotations(study)["image_id"])
        if params.split.annotated_to_test
        else (),
        mask_source=params.segment.source,
    )
    used, excluded = pool_development(cohort[cohort.excluded == ""]), cohort[cohort.excluded != ""]
    checks = check_split(used, phases, params.validation)
    write_json(study.split_checks, [check.counts() for check in checks])
    require_passed(checks)

    with writing(study.split) as scratch:
        write_table(used[[*COLUMNS, "fold"] if params.split.folds else COLUMNS], scratch)
        require_unchanged(study, scratch)
    save_history(study, history, cohort, kept)
    with writing(study.radiographs) as scratch:
        used.to_parquet(scratch, index=False)
    with writing(study.phases) as scratch:
        for phase in phases:
            write_phase(phase, scratch / f"{phase.name}.parquet")
    write_excluded(cohort, study.excluded)
    write_json(study.flow, flow(cohort, params.cohort, phases[-1].rows.image_id))

    sizes = ", ".join(f"{(used.split == name).sum():,} {name}" for name in SPLITS)
    log.info(f"Wrote out/split.csv ({sizes}) and out/excluded.csv ({len(excluded):,} left out).")
    if folds := params.split.folds:
        patients = used.patient_id[used.fold != NO_FOLD].nunique()
        log.info(f"{patients:,} training patients are cross-validated in {folds} folds.")
        tested = phases[-1].of_split(TEST).rows.groupby("label").patient_group.nunique()
        if phases[-1].task != "multilabel" and tested.min() < FEWEST_TESTED:
            log.info(
                f"The test set holds only {tested.min()} patients with {tested.idxmin()}, so its "
                "intervals will be wide. split.test: 0 cross-validates everyone."
            )
    for phase in phases:
        counts = zip(phase.classes, phase.targets.sum(axis=0), strict=True)
        log.info(f"Phase {phase.name}, {phase.task}: {', '.join(f'{c} {n:,}' for c, n in counts)}.")
    if phases[-1].task == "binary":
        log.info(
            f"A high score will mean {phases[-1].classes[-1]}, the last of the phase's `classes`."
        )
