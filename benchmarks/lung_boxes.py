"""The crop of a study's test radiographs against the box around radiologists' two lung boxes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.annotations.gather import gather
from cxrflow.localization.boxes import by_image, iou
from cxrflow.models.contents import ModelManifest
from cxrflow.stats.estimate import Estimate
from cxrflow.stats.mean import clustered_mean
from cxrflow.study.layout import Study


def crop_overlap(study: Study, file: Path) -> Iterator[Estimate]:
    """The mean IoU of the crop, and then of the crop less its margin."""
    contents = ModelManifest.read(study.cropper)
    rows = pd.read_parquet(study.radiographs).query("split == 'test'")
    rows = rows.merge(pd.read_parquet(study.boxes)).set_index("image_id", drop=False)
    images = rows[["image_id", "width", "height"]].astype({"width": float, "height": float})
    lungs = by_image(gather([file], images=images.reset_index(drop=True)).boxes)
    rows = rows.loc[[image for image, boxes in lungs.items() if len(boxes) == 2]]
    # An edge that the image's border cut short keeps its margin: how much was cut is not known.
    for margin in (0, contents.margin):
        overlaps = []
        for row in rows.itertuples():
            edges = np.array([row.left, row.top, row.right, row.bottom]) / contents.stored_size
            edges += margin * np.array([1, 1, -1, -1]) * ((edges > 0) & (edges < 1))
            ours, own = edges * ([row.width, row.height] * 2), lungs[row.image_id]
            start, end = own[:, :2].min(axis=0), (own[:, :2] + own[:, 2:]).max(axis=0)
            pair = np.r_[ours[:2], ours[2:] - ours[:2]], np.r_[start, end - start]
            overlaps.append(iou(pair[0][None], pair[1][None]).item())
        yield clustered_mean(np.array(overlaps), pd.factorize(rows.patient_group)[0])
