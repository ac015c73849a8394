"""Lungs hidden: how well the label can be learned from the rest of what the model is shown."""

import cv2
import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cxrflow.audit.finding import Finding
from cxrflow.audit.inputs import AuditInputs, learn, sample
from cxrflow.audit.lungs import find_lungs
from cxrflow.audit.shortcuts import MOST, Shortcut, judge, measure
from cxrflow.models.predictor import score

NAME, TITLE = "lungs_hidden", "Lungs hidden"
MOST_PROBE_TRAIN, MOST_SCORED = 1500, 3000
THUMBNAIL = 12
GREY = 128


def audit_outside(subject: AuditInputs) -> tuple[Finding, list[Shortcut]]:
    scored = sample(subject.scored, MOST_SCORED)
    probe_train = subject.probe_train and sample(subject.probe_train, MOST_PROBE_TRAIN)
    batches = (
        batch for one in (scored, probe_train) if one for batch in subject.pixels(one, TITLE)
    )
    described = [_describe(subject, pixels) for pixels in batches]
    features, own = (np.concatenate(part) for part in zip(*described, strict=True))
    cropped = subject.predictor.cropper is not None
    shown = "what lies outside the lungs" if cropped else "the image's border"
    guesses = learn(_ridge, features, scored, probe_train)
    shortcuts = list(measure(scored, f"{shown} alone", guesses))
    # That shows what could be learned there, and this what was. So less of it is enough.
    guesses = own[: len(guesses), -len(scored.names) :]
    shortcuts += measure(scored, f"the best member on {shown}", guesses, enough=MOST)
    advice = (
        "Look for markers, text, framing or processing that differ by class, and draw each class "
        "from the same machines" + ("." if cropped else "; a lung crop (`segment`) may also help.")
    )
    return judge(NAME, TITLE, shortcuts, advice), shortcuts


def _describe(subject: AuditInputs, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best member's features, with a thumbnail beside them, and its scores."""
    regions, boxes = find_lungs(subject.predictor.cropper, pixels)
    hidden = np.where(regions, np.uint8(GREY), pixels)
    shown = list(hidden)
    if boxes is not None:
        shown = [
            one[top:bottom, left:right]
            for one, (left, top, right, bottom) in zip(hidden, boxes, strict=True)
        ]
    size = (THUMBNAIL, THUMBNAIL)
    small = [cv2.resize(one, size, interpolation=cv2.INTER_AREA).ravel() for one in shown]
    reading = score(subject.predictor.members[0], hidden, boxes)
    return np.hstack([reading.features, small], dtype=np.float32), reading.probabilities


def _ridge(features: np.ndarray, truth: np.ndarray, asked: np.ndarray) -> np.ndarray:
    # Features that hardly vary, such as the hidden middle's, would be blown up by scaling.
    varied = features.std(axis=0) > 1e-3 * np.median(features.std(axis=0))
    if not varied.any():
        return np.zeros((len(asked), truth.shape[1]))
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 5, 11), alpha_per_target=True))
    ridge.fit(features[:, varied].astype(np.float64), truth.astype(np.float64))
    return ridge.predict(asked[:, varied]).reshape(len(asked), -1)
