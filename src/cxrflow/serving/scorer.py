"""From a radiograph's file to what is served: for `cxrflow predict` and the registered model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from cxrflow.data.annotations.rows import BOX
from cxrflow.data.duplicates.fingerprints import fingerprint
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.data.radiograph import Radiograph, decode
from cxrflow.data.store import ImageStore
from cxrflow.errors import InputError
from cxrflow.evaluation.decision import Decision, score_columns, scored, served_calls
from cxrflow.localization import heat
from cxrflow.localization.settings import MapChoice
from cxrflow.models.contents import BATCH, DECISION, FAMILIAR, HEAT, SEEN, ModelManifest
from cxrflow.progress import progress
from cxrflow.serving.familiarity import OutOfDistributionDetector

if TYPE_CHECKING:
    from cxrflow.models.predictor import Prediction

MOST_THREADS = 16


class Outputs:
    """An ensemble gives calibrated scores and calls; a lone network, its own scores."""

    def __init__(self, folder: Path) -> None:
        self.contents, file = ModelManifest.read(folder), folder / DECISION
        self.decision = Decision.model_validate_json(file.read_bytes()) if file.exists() else None
        extras = {"spread": (0.0, DECISION), "unfamiliar": (0, FAMILIAR), "seen": (0, SEEN)}
        self.extras = {
            name: zero for name, (zero, own) in extras.items() if (folder / own).exists()
        }

    def __call__(self, raw: np.ndarray) -> pd.DataFrame:
        if self.decision:
            return self.decision.apply(raw)
        classes, task = self.contents.classes, self.contents.task
        return pd.DataFrame(scored(raw, task), columns=score_columns(classes, task))

    def example(self) -> pd.DataFrame:
        if not self.contents.members:
            return pd.DataFrame([[0.0] * len(BOX)], columns=BOX)
        table = self(np.full((1, len(self.contents.classes)), 0.5))
        return table.assign(**self.extras)


class Scorer:
    def __init__(self, folder: Path) -> None:
        from cxrflow.models.predictor import Predictor  # Packaging a model needs no torch.

        self.predictor, self.outputs = Predictor(folder), Outputs(folder)
        self.size, file = self.predictor.contents.stored_size, folder / HEAT
        self.choice = MapChoice.model_validate_json(file.read_bytes() if file.exists() else "{}")
        self.familiar, self.seen = (
            OutOfDistributionDetector.read(folder / FAMILIAR),
            TrainingFingerprints.read(folder / SEEN),
        )
        empty = self.outputs.example()[:0]
        self._empty = empty.astype(dict.fromkeys(empty.select_dtypes(int), "Int64"))

    def read(self, source: Path | bytes) -> Radiograph:
        return decode(source, self.size)

    def __call__(self, radiographs: Sequence[Radiograph], *, maps: bool = False) -> pd.DataFrame:
        """A row for each radiograph. A U-Net on its own gives the lungs' box in original pixels.

        With `maps`, the columns `heat` and `boxes` hold each one's heat map and the boxes from it.
        """
        pixels = np.stack([radiograph.pixels for radiograph in radiographs])
        sizes = np.array([[each.width, each.height] for each in radiographs])
        if self.predictor.cropper and not self.predictor.members:
            boxes = self.predictor.cropper.boxes(pixels) * np.tile(sizes, 2) / self.size
            return pd.DataFrame(np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]), columns=BOX)
        prediction = self.predictor(pixels)
        table = self.outputs(prediction.probabilities)
        if self.outputs.decision:
            members = np.stack([member.probabilities for member in prediction.members])
            table["spread"] = members.std(axis=0).max(axis=1)
        if self.familiar:
            table["unfamiliar"] = self.familiar.flags(pixels).astype(np.int64)
        if self.seen:
            prints = np.stack([fingerprint(picture) for picture in pixels])
            table["seen"] = (self.seen.find(prints) >= 0).astype(np.int64)
        if not maps:
            return table
        explained = [self._explain(prediction, row, size) for row, size in enumerate(sizes)]
        return table.join(pd.DataFrame(explained))

    def _explain(self, prediction: "Prediction", row: int, size: np.ndarray) -> dict[str, Any]:
        choice, members, task = self.choice, prediction.members, self.predictor.contents.task
        crop = heat.WHOLE if prediction.boxes is None else prediction.boxes[row] / self.size
        activations = [member.activations[row] for member in members]
        own = heat.of_members(activations, choice.method, choice.target, task, crop)
        raw = prediction.probabilities[[row]]
        scores, calls = raw[:, choice.target], np.array([True])
        if decision := self.outputs.decision:
            scores, calls = served_calls(decision, raw, choice.target)
        boxes = heat.boxes_of(own, choice.threshold, float(scores[0]), size)
        return {"heat": own, "boxes": boxes if calls[0] else boxes[:0]}

    def score_stored(self, store: ImageStore, files: Sequence[str]) -> np.ndarray:
        """The rule's probabilities for pictures of this model's size."""
        none = np.zeros((0, len(self.outputs.contents.classes)))
        batches = store.batches(files, BATCH, "scoring batches")
        return np.concatenate([none, *(self.predictor(each).probabilities for each in batches)])

    def score_files(self, paths: Sequence[Path], *, maps: bool = False) -> Iterator[pd.DataFrame]:
        """A table for each batch. A file that cannot be read or scored has an `error` instead."""
        from cxrflow.models.device import threads

        batches = [paths[start : start + BATCH] for start in range(0, len(paths), BATCH)]
        if len(batches) == 1:
            yield self._score_batch(batches[0], maps)
            return
        # A batch on each core is quicker than all cores on one, and decodes on all of them too.
        with threads(1) as cores:
            pool = Parallel(min(cores, MOST_THREADS), require="sharedmem", return_as="generator")
            tables = pool(delayed(self._score_batch)(batch, maps) for batch in batches)
            yield from progress(tables, "scoring batches", len(batches))

    def _score_batch(self, paths: Sequence[Path], maps: bool) -> pd.DataFrame:
        read, errors = {}, {}
        for row, path in enumerate(paths):
            try:
                read[row] = self.read(path)
            except InputError as error:
                errors[row] = str(error)
        failures: dict[int, str] = {}
        tables = self._score_readable(read, failures, maps)
        errors |= {row: f"{paths[row]}: {reason}" for row, reason in failures.items()}
        table = pd.concat(tables) if tables else self._empty
        table = table.astype(self._empty.dtypes).reindex(range(len(paths)))
        table.insert(0, "path", list(map(str, paths)))
        return table.assign(error=[errors.get(row, "") for row in table.index])

    def _score_readable(
        self, read: dict[int, Radiograph], failures: dict[int, str], maps: bool
    ) -> list[pd.DataFrame]:
        """Score them together or, if that fails, one by one. Adds to `failures`, by row."""
        try:
            return [self(list(read.values()), maps=maps).set_axis(list(read))] if read else []
        except InputError:
            raise  # It is about the model or the machine, and holds for every file.
        except Exception as error:
            if len(read) == 1:
                failures[min(read)] = f"it could not be scored ({error!r}). Try it on its own."
                return []
        alone = (self._score_readable({row: read[row]}, failures, maps) for row in read)
        return [table for tables in alone for table in tables]
