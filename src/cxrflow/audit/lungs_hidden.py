"""Lungs hidden: how well the label can be predicted from the rest of the model's input."""

import cv2
import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cxrflow.audit.finding import Outcome
from cxrflow.audit.inputs import AuditInputs, probe_scores, sample
from cxrflow.audit.lungs import find_lungs
from cxrflow.audit.shortcuts import MOST, measure_shortcut, shortcut_outcome
from cxrflow.evaluation.scored import Scored
from cxrflow.models.predictor import Predictor, score

MAX_PROBE_TRAIN, MAX_SCORED = 1500, 3000
MAX_PER_FOLD = 400
"""Each fold's network describes its probe's training radiographs anew, so there are fewer."""
THUMBNAIL = 12
GREY = 128


def audit_lungs_hidden(inputs: AuditInputs) -> Outcome:
    scored = sample(inputs.scored, MAX_SCORED)
    by_probe, by_member = both = np.zeros((2, *scored.truth.shape))
    for held, predictor in inputs.by_fold(scored):
        probe_train = inputs.probe_train and sample(inputs.probe_train, MAX_PROBE_TRAIN)
        if not held.all():
            probe_train = sample(scored.take(~held), MAX_PER_FOLD)
        both[:, held] = _predict(inputs, predictor, scored.take(held), probe_train)
    cropped = inputs.predictor.cropper is not None
    shown = "what lies outside the lungs" if cropped else "the image's border"
    shortcuts = list(measure_shortcut(scored, f"{shown} alone", by_probe))
    # The probe shows what could be learned there, and this what was, so a lower share fails.
    shortcuts += measure_shortcut(
        scored, f"the best member on {shown}", by_member, failing_share=MOST
    )
    advice = (
        "Look for markers, text, framing or processing that differ by class, and draw each class "
        "from the same machines" + ("." if cropped else "; a lung crop (`segment`) may also help.")
    )
    return shortcut_outcome(shortcuts, advice)


def _predict(
    inputs: AuditInputs, predictor: Predictor, scored: Scored, probe_train: Scored | None
) -> np.ndarray:
    """(2, radiographs, scored classes): the probe's scores, and the best member's."""
    described = [
        _describe(predictor, pixels)
        for radiographs in filter(None, (scored, probe_train))
        for pixels in inputs.pixels(radiographs, "Lungs hidden")
    ]
    features, member_scores = (np.concatenate(part) for part in zip(*described, strict=True))
    predicted = probe_scores(_ridge, features, scored, probe_train)
    return np.stack([predicted, member_scores[: len(predicted), -len(scored.names) :]])


def _describe(predictor: Predictor, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the lungs hidden: the best member's features plus a thumbnail, and its scores."""
    regions, boxes = find_lungs(predictor.cropper, pixels)
    hidden = np.where(regions, np.uint8(GREY), pixels)
    shown = list(hidden)
    if boxes is not None:
        shown = [
            one[top:bottom, left:right]
            for one, (left, top, right, bottom) in zip(hidden, boxes, strict=True)
        ]
    size = (THUMBNAIL, THUMBNAIL)
    small = [cv2.resize(one, size, interpolation=cv2.INTER_AREA).ravel() for one in shown]
    output = score(predictor.members[0], hidden, boxes)
    return np.hstack([output.features, small], dtype=np.float32), output.probabilities


def _ridge(features: np.ndarray, truth: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    # Features that hardly vary, such as the hidden middle's, would be blown up by scaling.
    varied = features.std(axis=0) > 1e-3 * np.median(features.std(axis=0))
    if not varied.any():
        return np.zeros((len(unseen), truth.shape[1]))
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 5, 11), alpha_per_target=True))
    ridge.fit(features[:, varied].astype(np.float64), truth.astype(np.float64))
    return ridge.predict(unseen[:, varied]).reshape(len(unseen), -1)
