"""The U-Net's job, and how well its masks and boxes hold the lungs."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cxrflow.data.splits import NO_FOLD
from cxrflow.models.contents import BATCH
from cxrflow.models.cropper import Cropper, is_plausible, lung_box
from cxrflow.models.preprocessing import Preprocessing
from cxrflow.models.unet import UNetDesign
from cxrflow.progress import progress
from cxrflow.stats.estimate import clustered_share
from cxrflow.stats.mean import clustered_mean
from cxrflow.training.batches import resize_masks
from cxrflow.training.examples import Examples
from cxrflow.training.jobs import Job, Start, seed_for
from cxrflow.training.predictions import name_in_fold
from cxrflow.training.settings import FitSettings, SegmentSettings

NAME = "lung-unet"


def unet_job(examples: Examples, settings: SegmentSettings, root: Path, fold: int = NO_FOLD) -> Job:
    """The served U-Net or, with a `fold`, the one that crops that fold and never trains on it."""
    examples, kind = examples.outside(fold), "fold_cropper" if fold else "cropper"
    design = UNetDesign(settings.width, settings.dropout, Preprocessing(settings.size, False, True))
    seed = seed_for(settings.seed, NAME)
    stops = examples.sample_patients(settings.stop_share, seed)
    start, train, stop = Start("random", "random"), examples[~stops], examples[stops]
    fit = FitSettings.model_validate(settings.fit.model_dump())
    return Job(
        name_in_fold(NAME, fold), kind, "segment", design, start, train, stop, fit, seed, root, fold
    )


def find_boxes(cropper: Cropper, examples: Examples, size: int) -> tuple[np.ndarray, int]:
    """Each image's box, and the number whose mask was implausible, so that they stay whole."""
    batches = progress(examples.batches(BATCH), "finding lungs", examples.count_batches(BATCH))
    masks = (mask for batch in batches for mask in cropper.masks(batch.pixels()))
    found = [(lung_box(mask, size, cropper.margin), is_plausible(mask)) for mask in masks]
    return np.array([box for box, _ in found]), sum(not plausible for _, plausible in found)


def compare_masks(cropper: Cropper, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """For each image, the Dice coefficient and the share of the true lung inside the crop."""
    dice, kept = [], []
    for batch in examples.batches(BATCH):
        assert batch.masks
        masks = cropper.masks(batch.pixels())
        truths = resize_masks(torch.from_numpy(batch.masks.pixels()), masks.shape[-1])
        for mask, truth in zip(masks, truths[:, 0].numpy(), strict=True):
            lung, found = truth > 0, mask & (truth >= 0)
            dice.append(2 * (lung & found).sum() / max(1, lung.sum() + found.sum()))
            left, top, right, bottom = lung_box(mask, len(mask), cropper.margin)
            kept.append(lung[top:bottom, left:right].sum() / max(1, lung.sum()))
    return np.array(dice), np.array(kept)


def by_cropper(
    croppers: Mapping[int, Cropper], examples: Examples
) -> Iterator[tuple[Cropper, np.ndarray]]:
    """Each U-Net, by its fold, with the rows that it crops. That of `NO_FOLD` takes the rest."""
    folds = np.full(len(examples), NO_FOLD) if examples.folds is None else examples.folds
    folds = np.where(np.isin(folds, list(croppers)), folds, NO_FOLD)
    return ((croppers[fold], folds == fold) for fold in np.unique(folds).tolist())


def score_cropper(parts: Sequence[tuple[Cropper, Examples]]) -> dict[str, Any]:
    """The mean Dice, and the share of images whose crop keeps 99% of the lung."""
    names, patients = np.unique(
        [name for _, own in parts for name in own.patients], return_inverse=True
    )
    if len(names) < 2:
        return {"dice": None, "kept_99": None}
    dice, kept = np.hstack([compare_masks(*part) for part in parts])
    return {
        "dice": clustered_mean(dice, patients).as_dict(),
        "kept_99": clustered_share(kept >= 0.99, patients).as_dict(),
    }
