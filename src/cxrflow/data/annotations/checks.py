"""Boxes that cannot be right, refused with their likely cause."""

import pandas as pd

from cxrflow.data.annotations.rows import BOX, SIZE
from cxrflow.errors import InputError

SLACK = 2
"""Pixels by which a box drawn to the edge may pass it. It is then cut to the image."""
ENOUGH_IMAGES = 10
_STATE_SIZE = (
    "State the size that was drawn on as image_width and image_height (columns, or file "
    "attributes in VIA)"
)


def check_boxes(rows: pd.DataFrame) -> None:
    boxes = rows[rows[BOX].notna().any(axis=1)]
    faults = {
        "the box lacks a side. Give x, y, width and height, or none of them for a clear image": (
            boxes[BOX].isna().any(axis=1)
        ),
        "the box has no area. Mend it, or leave its four cells blank for a clear image": (
            boxes[["width", "height"]].le(0).any(axis=1)
        ),
        "the boxes are shares of the image. Multiply them by its width and height": (
            boxes[BOX].le(1).all(axis=None) & boxes["width"].lt(1)
        ),
        "image_width and image_height must both be given, and be above 0": (
            boxes[SIZE].notna().any(axis=1) & ~boxes[SIZE].gt(0).all(axis=1)
        ),
    }
    for fault, found in faults.items():
        for where in boxes.loc[found, "where"]:
            raise InputError("bad_box", f"{where}: {fault}.")


def check_reach(rows: pd.DataFrame) -> None:
    """Boxes drawn on a smaller copy never leave the image, but they crowd into its top left."""
    boxes = rows.dropna(subset=["x", *SIZE])
    reach = (boxes[["x", "y"]].to_numpy() + boxes[["width", "height"]].to_numpy()) / boxes[SIZE]
    if boxes["image_id"].nunique() >= ENOUGH_IMAGES and reach.le(0.5).all(axis=None):
        raise InputError(
            "box_on_smaller_copy",
            f"{boxes['where'].iloc[0]}: like all in this file, the box lies in the top left "
            f"quarter of its image. It was probably drawn on a smaller copy. {_STATE_SIZE}.",
        )


def inside(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, once every box is seen to lie in its image, where that image's size is known."""
    x, y, width, height, across, down = (rows[name] for name in BOX + SIZE)
    before = (x < -SLACK) | (y < -SLACK)

    def past(right: pd.Series, bottom: pd.Series) -> pd.Series:
        return (right > across + SLACK) | (bottom > down + SLACK) | (x >= across) | (y >= down)

    outside = before | past(x + width, y + height) | (x + width <= 0) | (y + height <= 0)
    if not outside.any():
        left, top = x.clip(lower=0), y.clip(lower=0)
        return rows.assign(
            x=left,
            y=top,
            width=(width - (left - x)).clip(upper=across - left),
            height=(height - (top - y)).clip(upper=down - top),
        )
    if before.any():
        cause = "It may have been drawn on a padded copy, or not from the top left corner"
    elif not (past(width, height) | (width <= x) | (height <= y)).any():
        cause = "Width and height look like the far corner. If so, name them x_max and y_max"
    elif not ((y + height > across + SLACK) | (x + width > down + SLACK)).any():
        cause = "It would fit with x and y swapped, so it may have been drawn on a turned copy"
    else:
        cause = f"It was probably drawn on a larger copy. {_STATE_SIZE}"
    first = rows[before if before.any() else outside].iloc[0]
    size = "" if pd.isna(first[SIZE[0]]) else " of {:g} x {:g}".format(*first[SIZE])
    box = ", ".join(f"{name} {first[name]:g}" for name in BOX)
    raise InputError(
        "box_outside_image", f"{first['where']}: the box ({box}) leaves its image{size}. {cause}."
    )
