"""A page of radiographs as they are stored for training, to catch what no rule does."""

from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw

from cxrflow.data.store import ImageStore
from cxrflow.outputs import output_file

COLUMNS = 10
MOST_SHOWN = 100
TILE = 192
CAPTION = 28


def write_contact_sheet(rows: pd.DataFrame, store: ImageStore, path: Path) -> int:
    """Show each vendor, label and view in turn, so that a rare one appears. Return how many."""
    kinds = ["vendor", "label", "view", "file_format"]
    # The hash gives an order that is fixed, and unrelated to patient and date.
    rows = rows.sort_values("file_hash")
    turn = rows.groupby(kinds).cumcount()
    shown = rows.iloc[turn.argsort(kind="stable")[:MOST_SHOWN]].sort_values([*kinds, "listed_as"])
    lines = -(-len(shown) // COLUMNS)
    sheet = Image.new("L", (TILE * min(len(shown), COLUMNS), (TILE + CAPTION) * lines))
    pictures = store.take(shown["file_hash"].tolist())
    for place, (row, pixels) in enumerate(zip(shown.itertuples(), pictures, strict=True)):
        tile = Image.new("L", (TILE - 2, TILE + CAPTION))
        tile.paste(Image.fromarray(pixels).resize((TILE - 2, TILE - 2)))
        about = ", ".join(filter(None, (row.label, row.view, row.vendor)))
        ImageDraw.Draw(tile).text((2, TILE - 1), f"{row.listed_as[-32:]}\n{about}", 255, spacing=2)
        sheet.paste(tile, (place % COLUMNS * TILE, place // COLUMNS * (TILE + CAPTION)))
    with output_file(path) as scratch:
        sheet.save(scratch, "PNG")
    return len(shown)
