"""Apply the cohort rules, find patients who may be one person, and check the manifest."""

import pandas as pd

from cxrflow.atomic import write_json, writing
from cxrflow.data.cohort.expectations import check_manifest, require_passed
from cxrflow.data.cohort.rules import apply_rules, require_some, unjudged
from cxrflow.data.duplicates.groups import with_groups
from cxrflow.data.store import ImageStore
from cxrflow.log import log
from cxrflow.study.layout import Study


def run(study: Study) -> None:
    params = study.params
    cohort = apply_rules(pd.read_parquet(study.manifest), params.cohort)
    require_some(cohort)
    cohort = with_groups(cohort, ImageStore(study.store, params.data.size))

    rows = cohort[cohort.excluded == ""]
    checks = check_manifest(rows, params.validation)
    write_json(study.manifest_checks, [check.counts() for check in checks])
    require_passed(checks)
    with writing(study.cohort) as scratch:
        cohort.to_parquet(scratch, index=False)

    log.info(
        f"Cohort: {len(rows):,} of {len(cohort):,} radiographs, {rows.picture.nunique():,} "
        f"different pictures; {rows.patient_id.nunique():,} patients, in "
        f"{rows.patient_group.nunique():,} groups once shared pictures and ids join them. "
        f"{len(checks)} checks passed."
    )
    for rule, count in unjudged(rows, params.cohort).items():
        log.info(f"cohort.{rule} kept {count:,} radiographs that have no value for it.")
