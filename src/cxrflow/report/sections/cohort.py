"""Which radiographs were used, and whose they are."""

from collections.abc import Iterator

import pandas as pd

from cxrflow.evaluation.makeup import ALL
from cxrflow.report.blocks import Block, Picture, Table, listed, plain, table
from cxrflow.report.facts import Facts
from cxrflow.report.figures.flow import flow_chart, of_radiographs

MOST_COLUMNS = 6


def flow(facts: Facts) -> Iterator[Block]:
    if facts.flow:
        first, *steps = of_radiographs(facts.flow)
        splits = facts.splits
        if facts.external:
            splits = [facts.flow[-1] | {"split": "external"}]
        chart = flow_chart([first, *(step for step in steps if step["excluded_images"])], splits)
        yield Picture(
            "Radiographs and patients, from all received to those analysed. A patient counts as "
            "excluded when none of their radiographs remains."
            + " Patients are not counted where some radiographs have no known patient."
            * bool(first.get("unidentified")),
            chart,
        )
        if others := facts.flow[0]["images"] - first["images"]:
            yield f"Files and sheet rows that are not radiographs ({others:,}) are not counted."
        if idle := [step["step"].lower() for step in steps if not step["excluded_images"]]:
            yield f"No radiograph was excluded for: {'; '.join(idle)}."
        if facts.folds:
            yield (
                f"The cross-validation patients form {facts.folds} folds. Each fold is scored by "
                "networks that were trained on the others."
            )
        if not facts.external:
            yield (
                "The sets are those of the last training phase. out/excluded.csv lists every "
                "excluded radiograph, with the reason."
            )


def checks(facts: Facts) -> Iterator[Block]:
    rows = [
        (one["check"], "pass" if one["passed"] else "FAIL", f"{one['unexpected']:,}")
        for one in facts.checks
    ]
    yield plain(
        "Checks of the labels, the metadata and the split", ("Check", "Verdict", "Exceptions"), rows
    )


def makeup(facts: Facts) -> Iterator[Block]:
    counts = facts.by_split("cohort")
    split = ["split"] if counts["split"].nunique() > 1 else []
    yield table(
        "Radiographs and patients by class",
        counts,
        [*split, "class", "images", "patients", "age_mean", "age_sd", "female", "male"],
        note="A patient may be in more than one class. Age and sex are per patient.",
    )
    if "cohort_groups" not in facts.evaluation.tables:
        return
    rows = facts.by_split("cohort_groups")
    whole, by_class = rows[rows["class"] == ALL], rows[rows["class"] != ALL]
    classes = len(facts.about["classes"])
    if classes * rows["split"].nunique() <= MOST_COLUMNS:
        yield _by_group(by_class, [*split, "class"])
    else:
        yield _by_group(whole, ["split"])
        yield _by_group(by_class, ["class"]) if classes <= MOST_COLUMNS else None
    yield facts.picture("makeup", "Composition of the whole cohort.")


def _by_group(rows: pd.DataFrame, across: list[str]) -> Table:
    rows = rows.astype({"images": int, "patients": int})
    rows = rows.assign(heading=rows[across].agg("\n".join, axis=1))
    cells = [
        [*key, *(f"{row.images:,} ({row.patients:,})" for row in sums.itertuples())]
        for key, own in rows.groupby(["column", "group"], sort=False)
        for sums in [own.groupby("heading", sort=False)[["images", "patients"]].sum()]
    ]
    caption = f"Radiographs (and patients) by {listed(['group', *across])}"
    return Table(caption, ["Variable", "Group", *rows["heading"].unique()], cells, labels=(0, 1))
