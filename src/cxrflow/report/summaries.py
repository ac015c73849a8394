"""Results in a few lines, for the console and the report. Stages import it: it draws nothing."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from cxrflow.localization.agreement import CONSENSUS, mean_rows
from cxrflow.localization.comparison import SERVED
from cxrflow.report.blocks import FIGURE, estimate_of, interval


def map_verdicts(models: pd.DataFrame) -> Iterator[str]:
    """For each reference, whether the served map does better than not looking at the image."""
    for against, rows in models.groupby("against", sort=False):
        served = rows[rows["name"] == SERVED].iloc[0]
        blind = rows[rows["kind"] == "image-blind"].sort_values("map").iloc[-1]
        estimate = estimate_of(served, "map")
        verdict = "is not clearly above"
        if served["map"] <= blind["map"]:
            verdict = "does NOT beat"
        elif served["map_low"] > blind["map"]:
            verdict = "beats"
        yield (
            f"Against {against}, the served ensemble's mAP of {interval(estimate)} {verdict} the "
            f"{FIGURE(blind['map'])} of a map that ignores the image ({blind['name']})."
        )


def agreement_summary(about: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """The consensus in one line, then each reader and model against it."""
    lines = [
        f"STAPLE {'pooled' if about['pooled'] else 'per image'}: {len(about['readers'])} readers, "
        f"{about['images']:,} radiographs of {about['patients']:,} patients, "
        f"{about['consensus_boxes']:,} consensus boxes."
    ]
    for row in mean_rows(tables["agreement"], CONSENSUS, "ours").to_dict("records"):
        listed = ", ".join(f"{name} {interval_in(row, name)}" for name in ("kappa", "sensitivity"))
        lines.append(f"{row['reader']} against the consensus: {listed}.")
    if "average_precision" in tables:
        for row in mean_rows(tables["average_precision"], CONSENSUS).to_dict("records"):
            lines.append(f"{row['model']} against the consensus: mAP {interval_in(row, 'ap')}.")
    return lines


def interval_in(row: Mapping[str, Any], name: str, between: str = " ") -> str:
    """A row's column with its limits, as 0.915 (0.901 to 0.928)."""
    return interval(estimate_of(row, name), between=between)
