"""A model's results on other radiographs, beside those on its own test set."""

from collections.abc import Callable, Iterator

from cxrflow.evaluation.makeup import ALL
from cxrflow.evaluation.results import Evaluation
from cxrflow.report.blocks import COLUMNS, COUNT, Block, Table, estimate_of, interval, number, rate
from cxrflow.report.facts import Facts
from cxrflow.report.macro import left_out_note

FROZEN = "The weights, calibration and thresholds were frozen: nothing was fitted to these data."
Metrics = dict[tuple[str, ...], str]


def in_brief(facts: Facts) -> Table | None:
    note = "Means over classes. The Performance section has each class." * len(facts.by_class)
    notes = map(left_out_note, filter(None, (facts.internal, facts.evaluation)))
    note = " ".join(filter(None, [note, *notes]))
    return _beside(facts, "Internal and external results", ["Metric"], _headline, note)


def in_full(facts: Facts) -> Iterator[Block]:
    if facts.internal is None:
        return
    yield _beside(facts, "Each class, internal and external", ["Class", "Metric"], _classes)
    yield _beside(
        facts,
        "Rates at the frozen operating points, internal and external",
        ["Operating point", *["Class"] * len(facts.by_class), "Metric"],
        _rates,
        f"{FROZEN} PPV, NPV and the Brier score also depend on the prevalence.",
    )
    yield f"The rest of this section is about the {facts.radiographs} alone."


def _beside(
    facts: Facts,
    caption: str,
    keys: list[str],
    metrics_of: Callable[[Evaluation], Metrics],
    note: str = "",
) -> Table | None:
    if facts.internal is None:
        return None
    own, other = metrics_of(facts.internal), metrics_of(facts.evaluation)
    rows = [[*key, own.get(key, "n/a"), other.get(key, "n/a")] for key in own | other]
    header = [*keys, f"Internal ({facts.internal.about['split']})", "External"]
    return Table(caption, header, rows, range(len(keys)), note) if rows else None


def _headline(evaluation: Evaluation) -> Metrics:
    headline = evaluation.about["headline"]
    metrics = {COLUMNS[name][0]: COUNT(headline[name]) for name in ("images", "patients")}
    metrics |= {COLUMNS[n][0]: interval(headline[n]) for n in ("auc", "brier") if n in headline}
    for point, rates in headline["operating_points"].items():
        for name in ("sensitivity", "specificity"):
            metrics[f"{name.capitalize()} at “{point.replace('_', ' ')}”"] = rate(rates[name])
    return {(name,): text for name, text in metrics.items()}


def _classes(evaluation: Evaluation) -> Metrics:
    tables, about, metrics = evaluation.tables, evaluation.about, Metrics()
    cohort = tables["cohort"][tables["cohort"]["class"] != ALL]
    if about["split"] != "external":
        cohort = cohort[cohort["split"] == about["split"]]
    for row in cohort.to_dict("records"):
        counts = (number(row[name], COUNT) for name in ("images", "patients"))
        metrics[row["class"], "Radiographs (patients)"] = "{} ({})".format(*counts)
    for table, name in (("classes", "auc"), ("brier", "brier")):
        for row in tables[table].to_dict("records") if table in tables else ():
            metrics[row["class"], COLUMNS[name][0]] = interval(estimate_of(row, name))
    order = {name: place for place, name in enumerate(about["classes"])}
    return dict(sorted(metrics.items(), key=lambda item: order.get(item[0][0], len(order))))


def _rates(evaluation: Evaluation) -> Metrics:
    metrics, points = Metrics(), evaluation.tables.get("points")
    several = evaluation.about["task"] != "binary"
    names = ["sensitivity", "specificity", *(() if several else ("precision", "npv"))]
    for row in () if points is None else points.to_dict("records"):
        key = (row["point"].replace("_", " "), *[row["class"]] * several)
        for name in names:
            metrics[*key, COLUMNS[name][0].removesuffix(", %")] = rate(estimate_of(row, name))
    return metrics
