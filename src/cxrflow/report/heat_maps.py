"""The report's part on heat maps."""

from collections.abc import Iterator

from cxrflow.data.splits import TEST
from cxrflow.evaluation.results import Evaluation
from cxrflow.localization.comparison import ENOUGH_BOXED, SERVED
from cxrflow.report.agreement import precision
from cxrflow.report.blocks import Block, table
from cxrflow.report.summaries import map_verdicts

FIGURES = ["map", "iou", "hit_rate", "hit_rate_called"]


def blocks(localization: Evaluation) -> Iterator[Block]:
    """The section on a study's heat maps; nothing, if no reader drew boxes."""
    if not (tables := localization.tables):
        return
    models, split, target = (
        tables["models"],
        localization.about["split"],
        localization.about["class"],
    )
    yield from map_verdicts(models)
    origin = "Kinds of map, thresholds and ranks were chosen on validation boxes."
    if split != TEST and models["validation_map"].notna().any():
        yield "These scores are optimistic: the same boxes served to choose the maps' settings."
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
            "final model's first operating point, so every row has the same radiographs.",
        )
    yield from precision(tables, SERVED)
