"""COCO JSON, which states the size of each picture that was drawn on."""

from typing import Any

from cxrflow.data.annotations.rows import BOX, Row, around, is_reviewed
from cxrflow.errors import InputError


def from_json(document: dict[str, Any]) -> list[Row]:
    labels = {str(one["id"]): one["name"] for one in document.get("categories", [])}
    boxes: dict[str, list[Row]] = {str(image["id"]): [] for image in document["images"]}
    if len(boxes) < len(document["images"]):
        raise InputError("repeated_row", "images: two have one id. Export the file again.")
    for one in document["annotations"]:
        if str(one["image_id"]) not in boxes:
            raise InputError(
                "unknown_image",
                f"annotation {one.get('id', '')}: no image has the id {one['image_id']}. "
                "Export the file again.",
            )
        label = labels.get(str(one.get("category_id")), "")
        boxes[str(one["image_id"])].append(
            _box(one) | {"label": label, "confidence": one.get("score")}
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


def _box(annotation: dict[str, Any]) -> Row:
    if annotation.get("bbox"):
        return dict(zip(BOX, annotation["bbox"], strict=True))
    points = [value for outline in annotation["segmentation"] for value in outline]
    return around(points[::2], points[1::2])
