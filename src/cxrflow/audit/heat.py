"""Whether the heat lies on the lungs, and whether it depends on what the network learned."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch

from cxrflow.audit.finding import FAIL, NOT_CHECKED, PASS, Finding
from cxrflow.audit.inputs import AuditInputs, sample
from cxrflow.audit.lungs import find_lungs
from cxrflow.audit.shortcuts import written
from cxrflow.localization import heat
from cxrflow.models.classifier import Classifier
from cxrflow.models.predictor import for_scoring, score
from cxrflow.stats.estimate import Estimate
from cxrflow.stats.mean import clustered_mean

INSIDE = "heat_in_lungs", "Heat in the lungs"
RANDOMISED = "randomised_weights", "Randomised weights"
MOST_IMAGES, FEWEST_PATIENTS = 150, 5
MOST_ALIKE = 0.8
LEAST_OF_AREA = 0.75
"""Even heat gives the lungs their share of the area. A corner marker leaves them half of that."""


def audit_heat(subject: AuditInputs) -> list[Finding]:
    scored, target = subject.scored, subject.choice.target
    positives = sample(scored.take(scored.targets[:, target]), MOST_IMAGES)
    if positives.counts["patients"] < FEWEST_PATIENTS:
        figure = f'Fewer than {FEWEST_PATIENTS} patients have "{scored.classes[target]}".'
        return [Finding(*audit, NOT_CHECKED, figure) for audit in (INSIDE, RANDOMISED)]
    torch.manual_seed(0)
    untrained = for_scoring(Classifier(subject.predictor.members[0].design))
    batches = subject.pixels(positives, "Heat maps")
    measured = np.array([row for pixels in batches for row in _measure(subject, untrained, pixels)])
    patients = np.unique(positives.patients, return_inverse=True)[1]
    inside, area, alike = (clustered_mean(column, patients) for column in measured.T)
    cropped = subject.predictor.cropper is not None
    return [judge_inside(inside, area.value, cropped=cropped), judge_randomised(alike)]


def _measure(
    subject: AuditInputs, untrained: Classifier, pixels: np.ndarray
) -> Iterator[list[float]]:
    """For each picture: the lungs' share of the heat, their share of the area, and the likeness."""
    choice, members, task = subject.choice, subject.predictor.members, subject.scored.task
    regions, boxes = find_lungs(subject.predictor.cropper, pixels)
    readings = [score(network, pixels, boxes).activations for network in [*members, untrained]]
    for row, (*trained, random) in enumerate(zip(*readings, strict=True)):
        crop = heat.WHOLE if boxes is None else boxes[row] / pixels.shape[-1]
        served = heat.of_members(trained, choice.method, choice.target, task, crop)
        region = cv2.resize(regions[row].astype(np.float32), served.shape)
        left, top, right, bottom = (round(edge * heat.GRID) for edge in crop)
        area = region[top:bottom, left:right].mean()
        inside = (served * region).sum() / served.sum() if served.any() else area
        maps = (
            heat.METHODS[choice.method](one, choice.target, task) for one in (trained[0], random)
        )
        yield [inside, area, likeness(*maps)]


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The size of two maps' correlation; 0 if either is flat."""
    if not (np.ptp(one) and np.ptp(other)):
        return 0.0
    return abs(float(np.corrcoef(one.ravel(), other.ravel())[0, 1]))


def judge_inside(inside: Estimate, area: float, *, cropped: bool) -> Finding:
    where = (
        "on the lungs or between them" if cropped else "in the image's middle (no U-Net was used)"
    )
    figure = (
        f"On positive radiographs, {written(inside, '.0%')} of the heat lies {where}. That is "
        f"{area:.0%} of what the model is shown."
    )
    if inside.high < LEAST_OF_AREA * area:
        advice = "See what draws the heat with `cxrflow predict --overlays`, and remove it."
        return Finding(*INSIDE, FAIL, figure, advice)
    return Finding(*INSIDE, PASS, figure)


def judge_randomised(alike: Estimate) -> Finding:
    figure = f"The best member's maps correlate {written(alike)} with those of random weights."
    if alike.value > MOST_ALIKE:
        advice = "The maps show the picture and not the model: choose other `localize.methods`."
        return Finding(*RANDOMISED, FAIL, figure, advice)
    return Finding(*RANDOMISED, PASS, figure)
