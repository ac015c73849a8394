"""Which radiographs were used, and whose they are."""

from collections.abc import Iterator

from cxrflow.report.blocks import Block, Flow, Table, plain
from cxrflow.report.facts import Facts
from cxrflow.stats.makeup import ALL

MOST_COLUMNS = 9


def flow(facts: Facts) -> Iterator[Block]:
    if facts.flow:
        yield Flow(facts.flow)
        yield "out/excluded.csv lists every radiograph that was left out, with the reason."


def checks(facts: Facts) -> Iterator[Block]:
    rows = [
        (one["check"], "passed" if one["passed"] else "FAILED", f"{one['unexpected']:,}")
        for one in facts.checks
    ]
    yield plain("Checks of the manifest and the split", ("Check", "Outcome", "Exceptions"), rows)


def makeup(facts: Facts) -> Iterator[Block]:
    tables = facts.evaluation.tables
    split = ["side"] if tables["cohort"]["side"].nunique() > 1 else []
    yield facts.table(
        "cohort",
        "Radiographs and patients by class",
        [*split, "class", "images", "patients", "age_mean", "age_sd", "female", "male"],
        note="Age and sex count each patient once. A patient may be in more than one class.",
    )
    if (rows := tables.get("cohort_groups")) is None:
        return
    by_class = rows["side"].nunique() * len(facts.about["classes"]) <= MOST_COLUMNS
    rows = rows[(rows["class"] != ALL) == by_class]
    names = rows["side"] + "\n" + rows["class"] if split and by_class else None
    names = rows["class" if by_class else "side"] if names is None else names
    cells = [
        f"{int(a):,} ({int(b):,})" for a, b in zip(rows["images"], rows["patients"], strict=True)
    ]
    wide = rows.assign(name=names, cell=cells).groupby(["column", "group"], sort=False)["cell"]
    yield Table(
        "Radiographs (and patients) by group",
        ["By", "Group", *names.unique()],
        [[*key, *own] for key, own in wide],
        labels=2,
    )
    yield facts.picture("makeup", "The make-up of the whole cohort.")
