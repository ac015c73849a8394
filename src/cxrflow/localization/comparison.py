"""Members, ensembles and an image-blind baseline: set on validation boxes, then scored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cxrflow.localization import heat, scores
from cxrflow.localization.agreement import CONSENSUS
from cxrflow.localization.boxes import Drawn
from cxrflow.localization.consensus import find_consensus
from cxrflow.localization.precision import Ranking
from cxrflow.localization.settings import LocalizeSettings
from cxrflow.stats.estimate import UNDEFINED, Estimate, Floats, clustered_share

SERVED = "served ensemble"
CALLED = 0.5
"""The mean probability of its members from which a model calls the class."""
ENOUGH_BOXED = 10
"""With fewer boxed validation radiographs, settings stay at their defaults."""
# Where the lungs lie in a frontal radiograph, as shares of it.
TWO_LUNGS = np.array([[0.12, 0.15, 0.33, 0.62], [0.55, 0.15, 0.33, 0.62]])


@dataclass(frozen=True)
class Side:
    """The radiographs on one side of the split that some reader read."""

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
    fixed: Floats | None = None
    """The one map for all images, of a model that does not look at them."""


@dataclass(frozen=True)
class Maps:
    """What each network gave for each image."""

    activations: Mapping[str, Mapping[str, Floats]]
    probabilities: Mapping[str, Mapping[str, float]]
    crops: Mapping[str, Sequence[float]]
    target: int
    task: str

    def heat(self, model: MapModel, image: str) -> Floats:
        if model.fixed is not None:
            return model.fixed
        own = [self.activations[member][image] for member in model.members]
        return heat.of_members(own, model.method, self.target, self.task, self.crops[image])

    def score(self, model: MapModel, image: str) -> float:
        return float(np.mean([self.probabilities[name][image] for name in model.members] or 1))

    def detect(self, model: MapModel, side: Side, thresholds: Sequence[float]) -> list[Drawn]:
        found: list[Drawn] = [{} for _ in thresholds]
        for image, size in side.sizes.items():
            own, score = self.heat(model, image), self.score(model, image)
            for drawn, threshold in zip(found, thresholds, strict=True):
                drawn[image] = heat.boxes_of(own, threshold, score, size)
        return found


def choose_models(
    maps: Maps,
    networks: pd.DataFrame,
    served: Sequence[str],
    train: Side,
    validation: Side,
    settings: LocalizeSettings,
) -> list[tuple[MapModel, float]]:
    """Every model to score, the served ensemble first, each with its validation mAP.

    `networks` has kind and backbone by name, best validation AUC first. No test box enters.
    """
    tuned = len(validation.boxed) >= ENOUGH_BOXED

    def fit(model: MapModel) -> tuple[MapModel, float]:
        if not tuned:
            return model, np.nan
        rankings = maps.detect(model, validation, settings.thresholds)
        areas = [Ranking.of(one, validation.truth).average_precision().mean() for one in rankings]
        return replace(model, threshold=settings.thresholds[np.argmax(areas)]), float(max(areas))

    def best_first(fitted: list[tuple[MapModel, float]]) -> list[tuple[MapModel, float]]:
        return sorted(fitted, key=lambda pair: -pair[1]) if tuned else fitted

    first = MapModel(SERVED, "ensemble", tuple(served), "", settings.thresholds[0])
    chosen = best_first([fit(replace(first, method=method)) for method in settings.methods])[0]

    def like(name: str, kind: str, *members: str, **own: Any) -> tuple[MapModel, float]:
        return fit(replace(chosen[0], name=name, kind=kind, members=members, **own))

    single = best_first([like(name, kind, name) for name, kind in networks["kind"].items()])
    ranked = [model.name for model, _ in single if model.kind == "member"]
    tops = sorted({top for top in settings.top if top <= len(ranked)})
    usual = networks[networks["kind"] == "member"].drop_duplicates("backbone").index
    name, fixed = _blind_map(train, validation)
    return [
        chosen,
        *(like(f"top {top}", "ensemble", *ranked[:top]) for top in tops),
        *single,
        *(like(f"{one}, Grad-CAM", "member", one, method="grad_cam") for one in usual),
        like(name, "image-blind", method="", fixed=fixed),
        like(f"{name}, ranked by score", "image-blind", *served, method="", fixed=fixed),
    ]


def _blind_map(*sides: Side) -> tuple[str, Floats]:
    boxes = [
        side.truth[image] / np.tile(side.sizes[image], 2) for side in sides for image in side.boxed
    ]
    name = "average annotation" if boxes else "two lung boxes"
    return name, heat.average_annotation(boxes or [TWO_LUNGS])


def score_model(maps: Maps, model: MapModel, side: Side) -> Iterator[scores.Row]:
    """mAP, mean IoU and hit rates against each reader and the consensus."""
    (found,) = maps.detect(model, side, [model.threshold])
    patients = side.images["patient_id"]
    peaks = {image: heat.peak_of(maps.heat(model, image), side.sizes[image]) for image in found}
    for against, truth in side.references.items():
        boxed = [image for image, own in truth.items() if len(own)]
        if not boxed:
            continue
        bootstrap = scores.bootstrap_of(truth, patients)
        called = [image for image in boxed if maps.score(model, image) >= CALLED]
        figures = {
            "map": scores.average_precisions(Ranking.of(found, truth), bootstrap)[-1],
            "iou": scores.mean_iou(found, truth, bootstrap),
            "hit_rate": _hit_rate(boxed, peaks, truth, patients),
            "hit_rate_called": _hit_rate(called, peaks, truth, patients),
        }
        row = {"against": against, "images": len(truth), "boxed": len(boxed)}
        yield row | {k: v for name, one in figures.items() for k, v in one.columns(name).items()}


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
