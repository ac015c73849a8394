"""The served score's predictions, figures, tables and plots."""

import pandas as pd

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.audit.reuse import save_test_set
from cxrflow.data.sheets.table import write_table
from cxrflow.digest import digest_files
from cxrflow.evaluation.calls import read_calls
from cxrflow.evaluation.candidates import calibration_note, model_tables, threshold_rows
from cxrflow.evaluation.performance import reliability_rows, roc_rows
from cxrflow.evaluation.phase_scores import prediction_table
from cxrflow.evaluation.readers import Readings
from cxrflow.evaluation.scored import Scored
from cxrflow.log import log
from cxrflow.report.blocks import interval
from cxrflow.report.evaluation import evaluate, headline
from cxrflow.report.figures.models import search
from cxrflow.report.figures.plotting import draw
from cxrflow.study.history.files import load_history, save_history
from cxrflow.study.layout import Study
from cxrflow.study.readers import without_names
from cxrflow.study.results import LEADING, phase_scores, read_decision

PLOTS = {
    "roc": (roc_rows, ["false_positive_rate", "sensitivity"]),
    "reliability": (reliability_rows, ["predicted", "observed"]),
}


def run(study: Study) -> None:
    settings = study.params.evaluate
    split = settings.split
    decision = read_decision(study)
    candidates = read_json(study.candidates)
    phases = [phase_scores(study, phase.name) for phase in study.params.phases]
    last = phases[-1]
    predictions = prediction_table(last, decision, settings.subgroups, sealed=settings.sealed)
    splits = {name: last.served(decision, name) for name in dict.fromkeys(["validation", split])}
    evaluation = evaluate(
        splits[split],
        split=split,
        readings={} if settings.sealed else _readings(study, splits[split]),
        more={
            "thresholds": list(threshold_rows(decision)),
            **model_tables(phases, candidates["models"], split),
        },
        cohort=last.unscored(),
        features=last.array("features", split),
    )
    evaluation.about.update(served=candidates["served"], calibration=calibration_note(decision))
    if svg := draw(search, read_json(study.tuned)):
        evaluation.figures["search"] = svg
    figures = evaluation.about["headline"]
    metrics = {"validation": headline(splits["validation"])}
    if not settings.sealed:
        metrics |= figures
    metrics[LEADING] = metrics["validation"]["auc"]

    if not settings.sealed:  # Noted first, so that a killed run cannot hide a look.
        test_set = save_test_set(splits["test"].rows, study.local_test_sets)
        save_history(study, load_history(study).with_test_use(digest_files(study.model), test_set))
    write_table(predictions, study.predictions)
    evaluation.save(study.evaluation)
    with writing(study.plots) as folder:
        for name, (rows_of, columns) in PLOTS.items():
            rows = [{"side": one} | row for one in splits for row in rows_of(splits[one])]
            table = pd.DataFrame(rows, columns=["side", "class", *columns])
            write_table(table, folder / f"{name}.csv")
    write_json(study.metrics, metrics)
    log.info(
        f"{split.capitalize()} AUC {interval(figures['auc'])} on {figures['images']:,} radiographs "
        f"of {figures['patients']:,} patients{'; the test set is sealed' * settings.sealed}.\n"
        "Wrote out/predictions.csv, out/metrics.json, out/evaluation and out/plots."
    )


def _readings(study: Study, scored: Scored) -> Readings:
    """Readers' calls on test radiographs. The results go to MLflow, so names become numbers."""
    if (path := study.params.evaluate.calls) is None:
        return {}
    known = pd.read_parquet(study.cohort, columns=["image_id"])["image_id"]
    readings = read_calls(study.root / path, scored, known)
    if not readings:
        log.info(f"{path} has no call on a test radiograph, so there is no reader study.")
    return without_names(readings)
