"""Look for leaks and shortcuts that could account for the result."""

from dataclasses import asdict

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.audit.audits import run_audits
from cxrflow.audit.inputs import AuditInputs
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import TRAIN, VALIDATION
from cxrflow.data.store import ImageStore
from cxrflow.evaluation.predictions import unscored
from cxrflow.localization.settings import MapChoice
from cxrflow.log import log
from cxrflow.models.predictor import Predictor
from cxrflow.study.layout import Study
from cxrflow.study.overlap import find_leaks
from cxrflow.study.results import read_last_phase, read_served, results_mark


def run(study: Study) -> None:
    params = study.params
    last = read_last_phase(study)
    out_of_fold = params.split.folds and params.reported_split == VALIDATION
    inputs = AuditInputs(
        read_served(study, params.reported_split),
        None if out_of_fold else unscored(last.of_split(TRAIN), params.evaluate),
        Predictor(study.model),
        ImageStore(study.store, params.data.size),
        MapChoice.model_validate(read_json(study.heat)),
        find_leaks(study, last.rows),
    )
    findings, shortcuts = run_audits(inputs)
    with writing(study.audit) as folder:
        write_json(folder / study.findings.name, list(map(asdict, findings)))
        write_json(folder / study.audited.name, results_mark(study))
        if len(shortcuts):
            write_table(shortcuts, folder / study.shortcuts.name)
    log.info("\n".join([*map(str, findings), "Wrote out/audit."]))
