"""The rows that every format is read into: one for each box, or for an image without any."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cxrflow.errors import InputError

Row = dict[str, Any]
BOX = ["x", "y", "width", "height"]
SIZE = ["image_width", "image_height"]
DEFAULTS: Row = {
    **dict.fromkeys(["image_id", "reader", "label", "patient_id"], ""),
    **dict.fromkeys([*BOX, "confidence"], np.nan),
    # The size of the picture that was drawn on, where the file states it.
    **dict.fromkeys(SIZE, np.nan),
    # The row or image, for messages.
    "where": "",
    # The same image's name in another public set.
    "alias": "",
    "read": True,
    # The file lists images whether or not anyone opened them, and has no `reviewed`.
    "presumed": False,
    # Only some findings were boxed, so having no box of a label does not mean clear of it.
    "partial": False,
}
_REVIEWED = dict.fromkeys(["yes", "y", "true", "1", "x", "done", "read", "reviewed"], True)
_REVIEWED |= dict.fromkeys(["no", "n", "false", "0", "todo", "unread"], False)


def is_reviewed(value: str, has_box: bool, where: str) -> bool:
    """A reader who drew a box and left `reviewed` blank has read the image all the same."""
    if not value:
        return has_box
    if value.lower() not in _REVIEWED:
        raise InputError("bad_value", f'{where}: reviewed is "{value}". Write yes or no.')
    return _REVIEWED[value.lower()]


def around(xs: Sequence[float], ys: Sequence[float]) -> Row:
    """The smallest box that holds these points."""
    return {"x": min(xs), "y": min(ys), "width": max(xs) - min(xs), "height": max(ys) - min(ys)}
