"""The report on readers' boxes. Its sections are blocks, so a study's report can hold them too."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from cxrflow.evaluation.results import Evaluation
from cxrflow.localization.agreement import CONSENSUS, OTHERS, UNION, mean_rows
from cxrflow.localization.scores import FIGURES
from cxrflow.report.blocks import (
    FIGURE,
    Banner,
    Block,
    Picture,
    Table,
    p_value,
    plain,
    table,
    under,
)
from cxrflow.report.figures import agreement as figures
from cxrflow.report.figures.plotting import draw
from cxrflow.report.page import as_html
from cxrflow.report.summaries import agreement_summary, interval_in
from cxrflow.stats.measures import CELLS

Tables = Mapping[str, pd.DataFrame]
About = Mapping[str, Any]
REFERENCES = {
    CONSENSUS: (
        "Against the consensus",
        "Each reader helped to make the consensus, so these figures flatter the readers.",
    ),
    UNION: ("Against the union of both readers", "A region counts if either reader marked it."),
    OTHERS: (
        "Against the other readers' consensus",
        "Each reader is left out of the consensus in turn. Where only two others read an image, "
        "it is nearly always their intersection.",
    ),
}
COUNTS = {
    "reader": "Reader",
    "read": "Read",
    "clear": "Read and clear",
    "boxes": "Boxes",
    "unread": "Listed, not read",
    "not_in_images": "Not among the images given",
}


def render(about: About, tables: Tables) -> str:
    """The evaluation report's page, under another headline."""
    parts: dict[str, list[Block]] = {"Summary": [Banner("", agreement_summary(about, tables))]}
    return as_html("Agreement between readers' boxes", parts | sections(about, tables))


def blocks(agreement: Evaluation) -> Iterator[Block]:
    """The section of a study's report; nothing, if no radiograph has two readers."""
    if agreement.tables:
        yield from agreement_summary(agreement.about, agreement.tables)
        for title, own in sections(agreement.about, agreement.tables).items():
            yield from under(title, own)


def cautions(about: About, tables: Tables) -> Iterator[str]:
    """What was assumed or left out."""
    if len(about["readers"]) == 2:
        same = (
            "is" if about["consensus_is_intersection"] else "is usually, but not everywhere here,"
        )
        yield (
            f"With two readers the consensus {same} their intersection, and their STAPLE "
            "sensitivity and specificity cannot be identified. The report shows the union too."
        )
    if "readers" in tables:
        for row in tables["readers"].query("presumed_clear > 0").itertuples():
            yield (
                f"{row.reader}: images without a box count as clear ({row.presumed_clear:,}), "
                "though nothing shows that they were opened. A `reviewed` attribute would."
            )
    for key, text in {
        "images_read_once": "Radiographs left out, as only one reader read them: {:,}.",
        "images_without_size": (
            "Radiographs of unknown size: {:,}. STAPLE takes each to be as large as the boxes "
            "reach, and gives no specificity. Give the sizes with --images."
        ),
        "images_without_patient": (
            "Radiographs without a patient_id: {:,}. Each counts as another patient."
        ),
    }.items():
        if about[key]:
            yield text.format(about[key])


def sections(about: About, tables: Tables) -> dict[str, list[Block]]:
    rows = tables["agreement"]
    parts = {"Readers and their consensus": _readers(about, tables)}
    for against in rows["against"].unique():
        parts[REFERENCES[against][0]] = _against(rows, against)
    if "average_precision" in tables:
        for model in tables["average_precision"]["model"].unique():
            parts[f"Average precision of {model}"] = precision(tables, model)
    parts["At each IoU threshold"] = _thresholds(rows)
    return {title: [block for block in blocks if block] for title, blocks in parts.items()}


def _readers(about: About, tables: Tables) -> Iterator[Block]:
    if "readers" in tables:
        shown = [name for name in COUNTS if tables["readers"][name].any() or name == "clear"]
        counts = tables["readers"][shown].itertuples(index=False)
        yield plain("Radiographs by reader", [COUNTS[name] for name in shown], counts)
    yield from cautions(about, tables)
    yield table(
        "STAPLE's estimate of each reader, by pixel",
        tables["staple"],
        ["reader", "sensitivity", "specificity"],
        note="The consensus is where STAPLE's probability is above 0.5; a tie is left out. "
        "Intervals here and below are 95%, from resampling patients with the consensus held fixed.",
    )


def _against(rows: pd.DataFrame, against: str) -> Iterator[Block]:
    yield REFERENCES[against][1]
    ours, title = mean_rows(rows, against, "ours"), REFERENCES[against][0]
    yield table(
        f"{title}: mean over ten IoU thresholds from 0.1 to 0.7",
        ours,
        ["reader", "images", *FIGURES],
        note="A box that matches a reference box is a TP and any other an FP. Every reference box "
        "without a match is an FN. A radiograph on which neither has a box is a TN, so "
        "specificity, NPV and kappa depend on how many radiographs are clear.",
    )
    yield table(
        f"{title}, counted as in Rajaraman 2020",
        mean_rows(rows, against, "paper"),
        ["reader", "images", *FIGURES],
        note="A reference box is an FN only on a radiograph where the reader drew nothing.",
    )
    overlaps = [[row["reader"], interval_in(row, "iou")] for row in ours.to_dict("records")]
    yield Table(f"{title}: overlap with each box", ["Reader", "Mean IoU"], overlaps, [0])
    each = rows[rows["against"].eq(against) & rows["counting"].eq("ours")].dropna(
        subset="threshold"
    )
    yield _picture(f"{title}, by IoU threshold, with 95% bands.", figures.against_threshold, each)


def precision(tables: Tables, model: str) -> Iterator[Block]:
    rows, curves, tests, residuals = (
        tables[name][tables[name]["model"].eq(model)] if name in tables else pd.DataFrame()
        for name in ("average_precision", "curves", "tests", "plot_residuals")
    )
    groups = {name: own.to_dict("records") for name, own in rows.groupby("against", sort=False)}
    cells = [
        ["Mean (mAP)" if pd.isna(same[0]["threshold"]) else f"{same[0]['threshold']:.2f}"]
        + [interval_in(row, "ap", "\n") for row in same]
        for same in zip(*groups.values(), strict=True)
    ]
    cells.append(["Mean IoU", *(interval_in(own[-1], "iou", "\n") for own in groups.values())])
    yield Table("AP against each reader and the consensus", ["IoU threshold", *groups], cells, [0])
    yield _picture("Precision-recall envelopes.", figures.precision_recall, curves)
    if tests.empty:
        return
    yield Table(
        "Does AP depend on whose boxes are the truth?",
        ["Test", "Statistic", "Degrees of freedom", "p"],
        [
            [
                row.test + " (read this one)" * row.applies,
                FIGURE(row.statistic),
                row.df,
                p_value(row.p),
            ]
            for row in tests.itertuples()
        ],
        [0],
        "ANOVA applies if neither Shapiro-Wilk (on residuals) nor Levene (about medians) has p at "
        "or under 0.05; otherwise Kruskal-Wallis. APs at ten thresholds come from the same boxes "
        "and are not independent samples, so these p-values only describe. Trust the intervals.",
    )
    caption = "mAP with its 95% interval, and the ANOVA's residuals against normal quantiles."
    yield _picture(caption, partial(figures.means_and_residuals, residuals=residuals), rows)


def _thresholds(rows: pd.DataFrame) -> Iterator[Block]:
    each = rows[rows["against"].eq(CONSENSUS)].dropna(subset="threshold").round({"threshold": 2})
    for reader, own in each.groupby("reader", sort=False):
        ours, paper = (own[own["counting"].eq(counting)] for counting in ("ours", "paper"))
        yield table(
            f"{reader} against the consensus",
            ours.assign(fn_paper=paper["fn"].to_numpy()),
            ["threshold", *CELLS, "fn_paper", *FIGURES],
            headings={"threshold": "IoU", "precision": "PPV, %"},
        )


def _picture(caption: str, plot: Any, rows: pd.DataFrame) -> Picture | None:
    svg = draw(plot, rows)
    return Picture(caption, svg) if svg else None
