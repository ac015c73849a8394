"""The served score's predictions, figures, tables and plots."""

import pandas as pd

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.audit.reuse import save_test_set
from cxrflow.data.table import column_name, write_table
from cxrflow.digest import digest_files
from cxrflow.errors import InputError
from cxrflow.report.blocks import interval
from cxrflow.report.candidates import calibration_note, model_tables, threshold_rows
from cxrflow.report.evaluation import evaluate, headline
from cxrflow.report.figures.models import search
from cxrflow.report.plotting import draw
from cxrflow.stages.history_files import load_history, save_history
from cxrflow.stages.readers import without_names
from cxrflow.stages.results import LEADING, phase_scores, read_decision
from cxrflow.stages.study import Study
from cxrflow.stats.calls import read_calls
from cxrflow.stats.decision import Decision
from cxrflow.stats.performance import reliability_rows, roc_rows
from cxrflow.stats.phase_scores import PhaseScores
from cxrflow.stats.readers import Readings
from cxrflow.stats.scored import Scored
from cxrflow.stats.subgroups import STANDARD

PLOTS = {
    "roc": (roc_rows, ["false_positive_rate", "sensitivity"]),
    "reliability": (reliability_rows, ["predicted", "observed"]),
}


def run(study: Study) -> None:
    settings = study.params.evaluate
    side = settings.side
    decision = read_decision(study)
    candidates = read_json(study.candidates)
    phases = [phase_scores(study, phase.name) for phase in study.params.phases]
    last = phases[-1]
    predictions = prediction_table(last, decision, settings.subgroups, sealed=settings.sealed)
    sides = {name: last.served(decision, name) for name in dict.fromkeys(["validation", side])}
    evaluation = evaluate(
        sides[side],
        side=side,
        readings={} if settings.sealed else _readings(study, sides[side]),
        more={
            "thresholds": list(threshold_rows(decision)),
            **model_tables(phases, candidates["models"], side),
        },
        cohort=last.unscored(),
        features=last.array("features", side),
    )
    evaluation.about.update(served=candidates["served"], calibration=calibration_note(decision))
    if svg := draw(search, read_json(study.tuned)):
        evaluation.figures["search"] = svg
    figures = evaluation.about["headline"]
    metrics = {"validation": headline(sides["validation"])}
    if not settings.sealed:
        metrics |= figures
    metrics[LEADING] = metrics["validation"]["auc"]

    if not settings.sealed:  # Noted first, so that a killed run cannot hide a look.
        test_set = save_test_set(sides["test"].rows, study.local_test_sets)
        save_history(study, load_history(study).with_test_use(digest_files(study.model), test_set))
    write_table(predictions, study.predictions)
    evaluation.save(study.evaluation)
    with writing(study.plots) as folder:
        for name, (rows_of, columns) in PLOTS.items():
            rows = [{"side": one} | row for one in sides for row in rows_of(sides[one])]
            table = pd.DataFrame(rows, columns=["side", "class", *columns])
            write_table(table, folder / f"{name}.csv")
    write_json(study.metrics, metrics)
    print(
        f"{side.capitalize()} AUC {interval(figures['auc'])} on {figures['images']:,} radiographs "
        f"of {figures['patients']:,} patients{'; the test set is sealed' * settings.sealed}.\n"
        "Wrote out/predictions.csv, out/metrics.json, out/evaluation and out/plots."
    )


def prediction_table(
    phase: PhaseScores, decision: Decision, subgroups: list[str], *, sealed: bool
) -> pd.DataFrame:
    """The test radiographs, in the form that `cxrflow evaluate` reads; none if they are sealed."""
    test, count = phase.data.side("test"), 0 if sealed else None
    rows, named = test.rows[:count], [column_name(name) for name in subgroups]
    if missing := [name for name in named if name not in rows]:
        raise InputError(
            "missing_column",
            f'params.yaml: evaluate.subgroups names "{missing[0]}", but no label sheet has that '
            "column. Mend the name or remove it.",
        )
    table = rows[["image_id", "patient_id", "patient_group", "path"]].assign(
        label=rows["label"].replace("", "none")
    )
    if test.task == "binary":
        table = table.assign(label=test.targets[:count, -1].astype(int), **{"class": rows["label"]})
    table = table.join(decision.apply(phase.array("served", "test")[:count]))
    return table.join(rows[[n for n in dict.fromkeys([*STANDARD, *named]) if n not in table]])


def _readings(study: Study, scored: Scored) -> Readings:
    """Readers' calls on test radiographs. The results go to MLflow, so names become numbers."""
    if (path := study.params.evaluate.calls) is None:
        return {}
    known = pd.read_parquet(study.cohort, columns=["image_id"])["image_id"]
    readings = read_calls(study.root / path, scored, known)
    if not readings:
        print(f"{path} has no call on a test radiograph, so there is no reader study.")
    return without_names(readings)
