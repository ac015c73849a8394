"""The report's part on heat maps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from cxrflow.localization.comparison import ENOUGH_BOXED, SERVED
from cxrflow.localization.scores import Row
from cxrflow.report.agreement import Tables, precision
from cxrflow.report.blocks import FIGURE, Block, estimate_of, interval, table

FIGURES = ["map", "iou", "hit_rate", "hit_rate_called"]


def as_tables(rows: Iterable[tuple[str, Row]]) -> Tables:
    tables = defaultdict(list)
    for name, row in rows:
        tables[name].append(row)
    return {name: pd.DataFrame(own) for name, own in tables.items()}


def headline(models: pd.DataFrame, split: str) -> dict[str, float]:
    """The served map against the consensus or, where there is none, the last reader."""
    row = models[models["name"] == SERVED].iloc[-1]
    held_out = {f"{split}_{key}": row[key] for key in ("map", "map_low", "map_high", "hit_rate")}
    return {"map_validation": row["validation_map"]} | held_out


def verdicts(models: pd.DataFrame) -> Iterator[str]:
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


def blocks(tables: Tables, split: str, target: str) -> Iterator[Block]:
    models = tables["models"]
    yield from verdicts(models)
    origin = "Kinds of map, thresholds and ranks were chosen on validation boxes."
    if models["validation_map"].isna().all():
        origin = (
            f"Fewer than {ENOUGH_BOXED} validation radiographs have a box, so the map and "
            "threshold are the first in the params, and members are ranked by validation AUC."
        )
    columns = ["name", "kind", "method", "threshold", "validation_map"]
    yield table(f"Maps of {target}", models.drop_duplicates("name"), columns, note=origin)
    for against, rows in models.groupby("against", sort=False):
        first = rows.iloc[0]
        yield table(
            f"Against {against}: {first['images']:,} {split} radiographs, {first['boxed']:,} boxed",
            rows,
            ["name", *FIGURES],
            note="mAP is the mean over ten IoU thresholds from 0.1 to 0.7. A hit is a boxed "
            "radiograph whose hottest point lies in a box. Called means positive at the "
            "served ensemble's first operating point, so every row has the same radiographs.",
        )
    yield from precision(tables, SERVED)
