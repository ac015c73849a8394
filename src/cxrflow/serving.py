"""From a radiograph's file to what is served: for `cxrflow predict` and the registered model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.radiograph import Radiograph, decode
from cxrflow.errors import InputError
from cxrflow.models.contents import BATCH, DECISION, Contents
from cxrflow.progress import progress
from cxrflow.stats.decision import Decision, score_columns, scored

BOX = ["x", "y", "width", "height"]


class Outputs:
    """An ensemble gives calibrated scores and calls; a lone network, its own scores."""

    def __init__(self, folder: Path) -> None:
        self.contents, file = Contents.read(folder), folder / DECISION
        self.decision = Decision.model_validate_json(file.read_bytes()) if file.exists() else None

    def __call__(self, raw: np.ndarray) -> pd.DataFrame:
        if self.decision:
            return self.decision.apply(raw)
        classes, task = self.contents.classes, self.contents.task
        return pd.DataFrame(scored(raw, task), columns=score_columns(classes, task))

    def example(self) -> pd.DataFrame:
        if not self.contents.members:
            return pd.DataFrame([[0.0] * len(BOX)], columns=BOX)
        return self(np.full((1, len(self.contents.classes)), 0.5))


class Scorer:
    def __init__(self, folder: Path) -> None:
        from cxrflow.models.predictor import Predictor  # Packaging a model needs no torch.

        self.predictor, self.outputs = Predictor(folder), Outputs(folder)
        self.size = self.predictor.contents.stored_size

    def read(self, source: Path | bytes) -> Radiograph:
        return decode(source, self.size)

    def __call__(self, radiographs: Sequence[Radiograph]) -> pd.DataFrame:
        """A row for each radiograph. A U-Net on its own gives the lungs' box in original pixels."""
        pixels = np.stack([radiograph.pixels for radiograph in radiographs])
        if self.predictor.members or not self.predictor.cropper:
            return self.outputs(self.predictor(pixels))
        scale = np.array([[each.width, each.height] * 2 for each in radiographs]) / self.size
        boxes = self.predictor.cropper.boxes(pixels) * scale
        return pd.DataFrame(np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]), columns=BOX)

    def score_files(self, paths: Sequence[Path]) -> Iterator[pd.DataFrame]:
        """A table for each batch. A file that cannot be read has an `error` and no score."""
        empty = self.outputs.example()[:0]
        empty = empty.astype(dict.fromkeys(empty.select_dtypes(int), "Int64"))
        starts = range(0, len(paths), BATCH)
        for start in progress(starts, "scoring batches", len(starts)):
            batch, read, errors = paths[start : start + BATCH], {}, {}
            for row, path in enumerate(batch):
                try:
                    read[row] = self.read(path)
                except InputError as error:
                    errors[row] = str(error)
            table = self(list(read.values())).set_axis(list(read)) if read else empty
            table = table.astype(empty.dtypes).reindex(range(len(batch)))
            table.insert(0, "path", list(map(str, batch)))
            yield table.assign(error=[errors.get(row, "") for row in table.index])
