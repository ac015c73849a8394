"""Members, ensembles and an image-blind baseline: set on validation boxes, then scored."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cxrflow.localization import heat
from cxrflow.localization.agreement import CONSENSUS, precision_rows
from cxrflow.localization.boxes import Drawn
from cxrflow.localization.consensus import find_consensus
from cxrflow.localization.precision import Ranking
from cxrflow.localization.scores import Row
from cxrflow.localization.settings import LocalizeSettings
from cxrflow.stats.estimate import UNDEFINED, Estimate, Floats, clustered_share

SERVED = "served ensemble"
ENOUGH_BOXED = 10
"""With fewer boxed validation radiographs, settings stay at their defaults."""
# Where the lungs lie in a frontal radiograph, as shares of it.
TWO_LUNGS = np.array([[0.12, 0.15, 0.33, 0.62], [0.55, 0.15, 0.33, 0.62]])
_DESCRIBED = ("name", "kind", "method", "threshold", "validation_map")


@dataclass(frozen=True)
class AnnotatedImages:
    """The radiographs of one split that some reader read, with each reader's boxes."""

    images: pd.DataFrame
    """By image: width, height, patient_id."""
    readers: dict[str, Drawn]
    pooled: bool

    @classmethod
    def of(cls, images: pd.DataFrame, readers: Mapping[str, Drawn], *, pooled: bool) -> Self:
        here = {
            name: {i: own[i] for i in images.index if i in own} for name, own in readers.items()
        }
        return cls(images, {name: own for name, own in here.items() if own}, pooled)

    @cached_property
    def sizes(self) -> dict[str, Floats]:
        pixels = self.images[["width", "height"]].to_numpy(float)
        return dict(zip(self.images.index, pixels, strict=True))

    @cached_property
    def references(self) -> dict[str, Drawn]:
        consensus = find_consensus(list(self.readers.values()), self.sizes, pooled=self.pooled)
        return self.readers | ({CONSENSUS: consensus.boxes} if consensus.boxes else {})

    @cached_property
    def truth(self) -> Drawn:
        """The consensus where there is one, and elsewhere the only reader's boxes."""
        return {image: own for drawn in self.references.values() for image, own in drawn.items()}

    @property
    def boxed(self) -> list[str]:
        return [image for image, own in self.truth.items() if len(own)]


@dataclass(frozen=True)
class MapModel:
    name: str
    kind: str
    members: tuple[str, ...]
    """The networks whose mean probability ranks the boxes; none for equal ranks."""
    method: str
    threshold: float
    validation_map: float = np.nan
    fixed: Floats | None = None
    """The one map for all images, of a model that does not look at them."""
    served: bool = False
    """Whether the served score ranks the boxes, in place of the members' mean probability."""


@dataclass(frozen=True)
class Maps:
    """What each network gave for each image."""

    activations: Mapping[str, Mapping[str, Floats]]
    """(classes, height, width), after an axis for the folds if several of them mapped it."""
    probabilities: Mapping[str, Mapping[str, float]]
    crops: Mapping[str, Sequence[float]]
    target: int
    task: str
    served_scores: Mapping[str, float]
    called: Mapping[str, bool]
    """The served ensemble's call at its first operating point."""

    def heat(self, model: MapModel, image: str) -> Floats:
        if model.fixed is not None:
            return model.fixed
        by_member = (np.array(self.activations[name][image], ndmin=4) for name in model.members)
        own = [one for by_fold in by_member for one in by_fold]
        return heat.of_members(own, model.method, self.target, self.task, self.crops[image])

    def score(self, model: MapModel, image: str) -> float:
        if model.served:
            return self.served_scores[image]
        return float(np.mean([self.probabilities[name][image] for name in model.members] or 1))

    def detect(
        self, model: MapModel, split: AnnotatedImages, thresholds: Sequence[float]
    ) -> list[Drawn]:
        found: list[Drawn] = [{} for _ in thresholds]
        for image, size in split.sizes.items():
            own, score = self.heat(model, image), self.score(model, image)
            for drawn, threshold in zip(found, thresholds, strict=True):
                drawn[image] = heat.boxes_of(own, threshold, score, size)
        return found


def choose_models(
    maps: Maps,
    networks: pd.DataFrame,
    served: Sequence[str],
    train: AnnotatedImages,
    validation: AnnotatedImages,
    settings: LocalizeSettings,
) -> list[MapModel]:
    """Every model to score, the served ensemble first.

    `networks` has kind and backbone by name, best validation AUC first. No test box enters.
    """
    tuned = len(validation.boxed) >= ENOUGH_BOXED

    def fit(model: MapModel) -> MapModel:
        if not tuned:
            return model
        rankings = maps.detect(model, validation, settings.thresholds)
        areas = [Ranking.of(one, validation.truth).average_precision().mean() for one in rankings]
        best = int(np.argmax(areas))
        return replace(model, threshold=settings.thresholds[best], validation_map=areas[best])

    def best_first(fitted: list[MapModel]) -> list[MapModel]:
        return sorted(fitted, key=lambda model: -model.validation_map) if tuned else fitted

    first = MapModel(SERVED, "ensemble", tuple(served), "", settings.thresholds[0], served=True)
    chosen = best_first([fit(replace(first, method=method)) for method in settings.methods])[0]

    def variant(name: str, kind: str, *members: str, served: bool = False, **own: Any) -> MapModel:
        return fit(replace(chosen, name=name, kind=kind, members=members, served=served, **own))

    single = best_first([variant(name, kind, name) for name, kind in networks["kind"].items()])
    ranked = [model.name for model in single if model.kind == "member"]
    tops = sorted({top for top in settings.top if top <= len(ranked)})
    usual = networks[networks["kind"] == "member"].drop_duplicates("backbone").index
    name, fixed = _blind_map(train, validation)
    return [
        chosen,
        *(variant(f"top {top}", "ensemble", *ranked[:top]) for top in tops),
        *single,
        *(variant(f"{one}, Grad-CAM", "member", one, method="grad_cam") for one in usual),
        variant(name, "image-blind", method="", fixed=fixed),
        variant(f"{name}, ranked by score", "image-blind", served=True, method="", fixed=fixed),
    ]


def _blind_map(*splits: AnnotatedImages) -> tuple[str, Floats]:
    boxes = [
        split.truth[image] / np.tile(split.sizes[image], 2)
        for split in splits
        for image in split.boxed
    ]
    name = "average annotation" if boxes else "two lung boxes"
    return name, heat.average_annotation(boxes or [TWO_LUNGS])


def score_models(
    maps: Maps, models: Sequence[MapModel], split: AnnotatedImages
) -> dict[str, pd.DataFrame]:
    """Every model's results against every reference, as tables by name."""
    tables = defaultdict(list)
    for model in models:
        for name, row in score_model(maps, model, split):
            tables[name].append(row)
    return {name: pd.DataFrame(rows) for name, rows in tables.items()}


def map_metrics(models: pd.DataFrame, split: str) -> dict[str, float]:
    """The served map against the consensus or, where there is none, the last reader."""
    row = models[models["name"] == SERVED].iloc[-1]
    held_out = {f"{split}_{key}": row[key] for key in ("map", "map_low", "map_high", "hit_rate")}
    return pd.Series({"map_validation": row["validation_map"]} | held_out).dropna().to_dict()


def score_model(maps: Maps, model: MapModel, split: AnnotatedImages) -> Iterator[tuple[str, Row]]:
    """Rows with their tables: `precision_rows`, and in "models" one for each reference."""
    found, peaks, patients = {}, {}, split.images["patient_id"]
    for image, size in split.sizes.items():
        own = maps.heat(model, image)
        found[image] = heat.boxes_of(own, model.threshold, maps.score(model, image), size)
        peaks[image] = heat.peak_of(own, size)
    for table, row in precision_rows(found, split.references, patients):
        yield table, {"model": model.name} | row
        if "iou" not in row:  # Only the mean over thresholds has it.
            continue
        truth = split.references[row["against"]]
        boxed = [image for image, own in truth.items() if len(own)]
        called = [image for image in boxed if maps.called[image]]
        summary = {key: getattr(model, key) for key in _DESCRIBED}
        summary |= {re.sub("^ap", "map", key): value for key, value in row.items()}
        summary |= _hit_rate(boxed, peaks, truth, patients).columns("hit_rate")
        summary |= _hit_rate(called, peaks, truth, patients).columns("hit_rate_called")
        yield "models", summary | {"images": len(truth), "boxed": len(boxed)}


def _hit_rate(
    images: list[str], peaks: Mapping[str, Floats], truth: Drawn, patients: pd.Series
) -> Estimate:
    def hit(point: Floats, boxes: Floats) -> bool:
        offset = point - boxes[:, :2]
        return bool(((offset >= 0) & (offset < boxes[:, 2:])).all(axis=1).any())

    if not images:
        return UNDEFINED
    hits = np.array([hit(peaks[image], truth[image]) for image in images])
    return clustered_share(hits, pd.factorize(patients[images])[0])
