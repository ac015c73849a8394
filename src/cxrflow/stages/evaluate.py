"""Evaluate the served ensemble: its predictions, metrics and tables."""

from dataclasses import replace
from typing import Any

import pandas as pd

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.audit.reuse import save_test_set
from cxrflow.data.cohort.phases import PhaseData, read_phase
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import CROSS_VALIDATION, TEST, VALIDATION
from cxrflow.digest import digest_files
from cxrflow.evaluation.candidates import (
    calibration_note,
    chosen_on_folds,
    model_tables,
    search_rows,
    threshold_rows,
)
from cxrflow.evaluation.clinical import Development
from cxrflow.evaluation.plot_data import tsne_rows
from cxrflow.evaluation.predictions import predictions_sheet, unscored
from cxrflow.evaluation.tables import dvc_plots, evaluate, headline
from cxrflow.log import log
from cxrflow.report.macro import auc_line
from cxrflow.study.history.files import load_history, save_history
from cxrflow.study.layout import Study
from cxrflow.study.readers import read_reader_calls
from cxrflow.study.results import (
    LEADING,
    read_decision,
    read_features,
    read_raw_scores,
    read_served,
)


def run(study: Study) -> None:
    settings, decision = study.params.evaluate, read_decision(study)
    candidates, predictions = read_json(study.candidates), pd.read_parquet(study.scores)
    phases = [read_phase(study.phase_file(phase.name)) for phase in study.params.phases]
    split = study.params.reported_split
    served = {name: read_served(study, name) for name in (VALIDATION, split)}
    scored, test = served[split], phases[-1].of_split(TEST)
    sheet = _sheet(study, test, hidden=settings.sealed)
    validation, folds = phases[-1].of_split(VALIDATION), study.params.split.folds
    out_of_fold = _sheet(study, validation, hidden=not folds).assign(
        fold=validation.rows.fold[: None if folds else 0]
    )
    cohort = unscored(phases[-1], settings)
    development = Development(
        cohort.take(cohort.rows.split.ne(TEST).to_numpy()), served[VALIDATION]
    )

    evaluation = evaluate(
        scored,
        split=split if settings.sealed or study.params.split.test else CROSS_VALIDATION,
        readers={} if settings.sealed else read_reader_calls(study, scored),
        more={
            "thresholds": threshold_rows(decision),
            **model_tables(predictions, phases, candidates["models"], settings, split),
            "plot_search": search_rows(read_json(study.tuned)),
            "plot_tsne": tsne_rows(scored, read_features(study)),
        },
        cohort=cohort,
        development=development if split == TEST else None,
    )
    evaluation.about.update(served=candidates["served"], calibration=calibration_note(decision))
    metrics: dict[str, Any] = {VALIDATION: headline(served[VALIDATION])}
    if folds:
        metrics["cross_validation"] = {"auc": metrics[VALIDATION]["auc"]}
        searched = bool(study.params.tune.trials)
        optimistic = chosen_on_folds(candidates["models"], phases, searched=searched)
        evaluation.about.update(optimistic=optimistic)
    if not settings.sealed:
        metrics |= evaluation.about["headline"]
        # The use is recorded first, so that a killed run cannot hide it. Without a test set,
        # every patient is evaluated, so it is a use of them all.
        test_set = save_test_set(scored.rows, study.local_test_sets)
        save_history(study, load_history(study).with_test_use(digest_files(study.model), test_set))

    write_table(sheet, study.predictions)
    write_table(out_of_fold, study.cross_validation)
    evaluation.save(study.evaluation)
    with writing(study.plots) as folder:
        for name, table in dvc_plots(served).items():
            write_table(table, folder / f"{name}.csv")
    write_json(study.metrics, metrics | {LEADING: metrics[VALIDATION]["auc"]})
    log.info(
        f"{auc_line(evaluation)}{'; the test set is sealed' * settings.sealed}.\n"
        f"Wrote out/predictions.csv, {'out/cross_validation.csv, ' * bool(folds)}out/metrics.json, "
        "out/evaluation and out/plots."
    )


def _sheet(study: Study, radiographs: PhaseData, *, hidden: bool) -> pd.DataFrame:
    """The table of these radiographs' predictions. If hidden, it has no rows and reads no score."""
    if hidden:
        rows, targets = radiographs.rows[:0], radiographs.targets[:0]
        radiographs = replace(radiographs, rows=rows, targets=targets)
    raw, settings = read_raw_scores(study, radiographs.rows.file_hash), study.params.evaluate
    columns = [*settings.subgroups, *settings.baseline]
    return predictions_sheet(raw, read_decision(study), radiographs, columns)
