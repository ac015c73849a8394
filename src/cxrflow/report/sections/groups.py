"""Subgroups of patients, and the model against readers."""

from collections.abc import Iterator

from cxrflow.report.blocks import Block, table
from cxrflow.report.facts import Facts


def subgroups(facts: Facts) -> Iterator[Block]:
    tables = facts.evaluation.tables
    yield facts.picture(
        "forest", "AUC by subgroup (patients in brackets). The line and band are the overall AUC."
    )
    yield facts.picture("subgroup_rocs", "ROC curves by vendor and site, with each group's AUC.")
    yield facts.table(
        "subgroups",
        f"Subgroups of the {facts.radiographs}",
        ["column", "group", "images", "patients", "auc", "note"],
        note="A patient may be in two groups."
        + " Values are means over classes." * len(facts.by_class),
    )
    if (rates := tables.get("subgroup_points")) is not None:
        for point, rows in rates.groupby("point", sort=False):
            caption = f"Subgroups at the operating point: {point.replace('_', ' ')}"
            yield table(caption, rows, ["column", "group", "sensitivity", "specificity"])
    yield facts.table(
        "subgroup_tests",
        "Differences in AUC between subgroups",
        ["column", "first", "second", "difference", "p", "p_holm"],
        note="First minus second, allowing for patients who are in both. Holm's adjustment is for "
        "multiple comparisons within a variable. In small groups, a large p is no evidence of "
        "equality.",
    )


def readers(facts: Facts) -> Iterator[Block]:
    key = [*facts.by_class, "reader"]
    yield facts.picture("reader_rocs", "The model and the readers, on the radiographs read.")
    yield facts.table(
        "readers",
        "Each reader's performance",
        [*key, "images", "patients", "sensitivity", "specificity", "note"],
    )
    yield facts.table(
        "readers",
        "The model at each reader's specificity",
        [*key, "threshold", "model_specificity", "model_sensitivity", "gain", "p", "p_mcnemar"],
        note="The threshold is the lowest that leaves the model no less specific than the reader. "
        "p is from a bootstrap by patient, which sets the threshold again in each replicate. "
        "McNemar's test treats it as fixed, and so finds differences too often.",
    )
    yield facts.table(
        "reader_aucs",
        "Readers' AUC against the model's, on the same radiographs",
        [*key, "images", "auc", "model_auc", "difference", "p"],
        headings={"auc": "Readers' AUC", "difference": "Model minus readers"},
        note="The pooled readers' score is the fraction of them who called a radiograph positive. "
        "Yes-or-no calls give few points on a curve, so its area understates the readers.",
    )
    yield facts.table(
        "reader_kappas",
        "Agreement between readers (Cohen's kappa)",
        [*facts.by_class, "first", "second", "images", "kappa"],
    )
