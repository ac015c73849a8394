"""Whether the model would help: precision, net benefit, and what it adds to age and sex."""

from collections.abc import Iterator

from cxrflow.evaluation.clinical import BASELINE, COMBINED, MODEL
from cxrflow.report.blocks import Block, listed, table
from cxrflow.report.facts import Facts

SHOWN = (0.05, 0.1, 0.2, 0.3, 0.5)
"""The decision curve's thresholds that the report also tabulates."""


def precision(facts: Facts) -> Iterator[Block]:
    if (rows := facts.evaluation.tables.get("precision_recall")) is None:
        return
    target = f"{100 * rows['at_sensitivity'].iloc[0]:g}% sensitivity"
    yield table(
        f"Average precision, and specificity at {target}",
        rows,
        [*facts.by_class, "prevalence", "average_precision", "specificity"],
        headings={"specificity": f"Specificity at {target}, %"},
        note="Average precision is the mean PPV over all sensitivities; by chance it equals the "
        f"prevalence. The specificity is read from the ROC curve of these {facts.radiographs}, so "
        "it is not that of a saved operating point. Its lower limit is 0 if there are too few "
        f"positive patients to be sure of {target} at any threshold.",
    )
    yield facts.picture(
        "precision_recall",
        "Precision-recall curve: the share of positive calls that are right, as the threshold is "
        "lowered to find more of the cases. Higher is better. It holds at this prevalence only.",
    )


def net_benefit(facts: Facts) -> Iterator[Block]:
    if (rows := facts.evaluation.tables.get("net_benefit")) is None:
        if "precision_recall" in facts.evaluation.tables:
            yield "There is no decision curve: it needs scores that are probabilities."
        return
    yield (
        "Choose the risk at which you would act (treat, isolate or image further). Acting at 10% "
        "means that you accept nine false alarms to find one case. A score at or above that risk "
        "is a positive. Net benefit is the cases found less the false alarms, weighted at that "
        "rate. It holds at the prevalence among these "
        f"{facts.radiographs}, so not for a cohort that was enriched with cases."
    )
    yield facts.picture(
        "decision_curve",
        "Decision curve. The model helps at the risks where its line is above both of the others.",
    )
    yield table(
        "Net benefit per 100 radiographs",
        rows[rows["probability"].round(2).isin(SHOWN[1::3] if facts.by_class else SHOWN)],
        [*facts.by_class, "probability", "net_benefit", "treat_all"],
        note="Acting on no one has a net benefit of 0 (Vickers and Elkin 2006).",
    )


def clinical(facts: Facts) -> Iterator[Block]:
    if not (about := facts.about.get("clinical")):
        return
    if unusable := about["unusable"]:
        start = "The baseline leaves out" if about["columns"] else "There is no baseline on"
        yield f"{start} {listed(unusable)}: not recorded, or with too few values that differ."
    if few := about.get("too_few"):
        yield f"Too few patients have or lack {listed(few)} to fit or test every regression."
    if (rows := facts.evaluation.tables.get("clinical")) is None:
        return
    columns = listed(about["columns"])
    if "folds" in about:
        fitted = f"Both regressions were cross-validated by patient, in {about['folds']} folds."
    else:
        fitted = (
            "The baseline was fitted on the {:,} patients outside the test set, and the "
            "combination on the {:,} of them who have scores from networks not trained on them."
        ).format(*about["patients"])
    yield (
        f"The baseline is a logistic regression on {columns}, which never sees the radiograph. A "
        f"useful model beats it. A second regression adds the model's score to it. {fitted}"
    )
    names = {MODEL: "The model", BASELINE: f"Baseline: {columns}", COMBINED: "The two combined"}
    yield table(
        f"The model against a clinical baseline, on the {facts.radiographs}",
        rows.assign(name=rows["name"].map(names)),
        [*facts.by_class, "name", "auc", "difference", "p"],
        headings={"name": "Predictor", "difference": "AUC minus the model's"},
        note="The tests are paired, and p is not adjusted for multiple comparisons.",
    )
