"""Random changes to a whole batch at once, on its device."""

import math
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from cxrflow.training.batches import Batch

if TYPE_CHECKING:
    from cxrflow.training.settings import Augmentation


def augment(batch: Batch, settings: "Augmentation", size: int) -> Batch:
    """Masks move with their images. A shift is in pixels of an image of `size`."""
    images, labels, masks = batch

    def draw(most: float) -> Tensor:
        return torch.empty(len(images), device=images.device).uniform_(-most, most)

    if settings.turn or settings.shift or settings.zoom or settings.flip:
        angle = draw(math.radians(settings.turn))
        wide, tall = 1 + draw(settings.zoom), 1 + draw(settings.zoom)
        if settings.flip:
            wide = wide.copysign(draw(1))
        reach = 2 * settings.shift / size  # The grid spans -1 to 1.
        cos, sin = angle.cos(), angle.sin()
        rows = [cos * wide, -sin * tall, draw(reach), sin * wide, cos * tall, draw(reach)]
        affine = torch.stack(rows, dim=1).view(-1, 2, 3)
        grid = F.affine_grid(affine, list(images.shape), align_corners=False)
        images = F.grid_sample(images, grid, align_corners=False)
        if masks is not None:
            masks = F.grid_sample(masks, grid, mode="nearest", align_corners=False)
    if settings.contrast:
        deviation, mean = torch.std_mean(images, dim=(2, 3), keepdim=True)
        gain, lift = (draw(settings.contrast).view(-1, 1, 1, 1) for _ in range(2))
        images = (images - mean) * (1 + gain) + mean + 2 * lift * deviation
    return Batch(images, labels, masks)
