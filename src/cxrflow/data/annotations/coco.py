"""COCO JSON, which states the size of each picture that was drawn on."""

import math
from typing import Any

from cxrflow.data.annotations.rows import BOX, Row, around, is_reviewed
from cxrflow.errors import InputError


def from_json(document: dict[str, Any]) -> list[Row]:
    labels = {str(one["id"]): one["name"] for one in document.get("categories", [])}
    boxes: dict[str, list[Row]] = {str(image["id"]): [] for image in document["images"]}
    if len(boxes) < len(document["images"]):
        raise InputError("repeated_row", "images: two have one id. Export the file again.")
    images = {str(image["id"]): image for image in document["images"]}
    for one in document["annotations"]:
        if str(one["image_id"]) not in boxes:
            raise InputError(
                "unknown_image",
                f"annotation {one.get('id', '')}: no image has the id {one['image_id']}. "
                "Export the file again.",
            )
        label = labels.get(str(one.get("category_id")), "")
        boxes[str(one["image_id"])].append(
            _box(one, images[str(one["image_id"])])
            | {"label": label, "confidence": one.get("score")}
        )
    tracked = any("reviewed" in image for image in document["images"])
    rows = []
    for image in document["images"]:
        name, drawn = image["file_name"], boxes[str(image["id"])]
        about = {
            "image_id": name,
            "where": name,
            "image_width": image.get("width") or None,
            "image_height": image.get("height") or None,
            "read": not tracked or is_reviewed(str(image.get("reviewed", "")), bool(drawn), name),
            "presumed": not tracked,
        }
        # A box without numbers, as in Cohen's lung boxes, was lost: the image is not clear.
        if any(box["x"] is None for box in drawn):
            about["read"] = False
        rows += [about | box for box in drawn or [{}]]
    return rows


def _box(annotation: dict[str, Any], image: dict[str, Any]) -> Row:
    if float(annotation.get("rotation") or annotation.get("angle") or 0):
        raise InputError(
            "bad_box",
            f"{image['file_name']}: a box is rotated, and the file does not say about which point. "
            "Export the boxes from CVAT, or as polygons.",
        )
    if annotation.get("bbox"):
        box = dict(zip(BOX, annotation["bbox"], strict=True))
        about = annotation.get("attributes")
        degrees = float(about.get("rotation") or 0) if isinstance(about, dict) else 0
        return _around_rotated(box, degrees, image) if degrees else box
    points = [value for outline in annotation["segmentation"] for value in outline]
    return around(points[::2], points[1::2])


def _around_rotated(box: Row, degrees: float, image: dict[str, Any]) -> Row:
    """CVAT gives the box before it was turned about its centre. A corner may leave the image."""
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    ends = []
    for start, along, across in (("x", "width", "height"), ("y", "height", "width")):
        centre, reach = box[start] + box[along] / 2, (box[along] * cos + box[across] * sin) / 2
        limit = max(image.get(along) or math.inf, centre)
        ends.append([max(centre - reach, min(centre, 0)), min(centre + reach, limit)])
    return around(*ends)
