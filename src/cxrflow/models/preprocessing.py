"""From stored pixels to a network's input: the one path of training, evaluation and serving."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Preprocessing:
    size: int
    median: bool = False
    """Apply a 3 x 3 median filter."""
    standardise: bool = False
    """Give each image zero mean and unit deviation, in place of the backbone's normalisation."""

    def __call__(
        self, pixels: np.ndarray | Tensor, boxes: np.ndarray | None, device: torch.device
    ) -> Tensor:
        """Stored 8-bit images to (n, 1, size, size) floats. A box is left, top, right, bottom."""
        images = torch.as_tensor(pixels).to(device, non_blocking=True)[:, None].float()
        if boxes is None:
            images = resize(images, self.size)
        else:
            crops = (
                image[None, :, top:bottom, left:right]
                for image, (left, top, right, bottom) in zip(images, boxes.tolist(), strict=True)
            )
            images = torch.cat([resize(crop, self.size) for crop in crops])
        images = images / 255
        if self.median:
            images = median_filter(images)
        if self.standardise:
            # Rajaraman first stretches each crop over 0-1. The median commutes with that, and
            # standardising undoes it, so the result is the same without.
            deviation, mean = torch.std_mean(images, dim=(2, 3), keepdim=True)
            images = (images - mean) / deviation.clamp(min=1e-3)
        return images

    def example(self, device: torch.device) -> Tensor:
        """An input with some detail, for finding out how a network is wired."""
        return torch.arange(self.size**2, device=device).sin().abs().view(1, 1, self.size, -1)


def resize(images: Tensor, size: int) -> Tensor:
    if images.shape[-2:] == (size, size):
        return images
    return F.interpolate(images, (size, size), mode="bilinear", antialias=True)


def median_filter(images: Tensor) -> Tensor:
    """The 3 x 3 median from minima and maxima, which is many times quicker than sorting."""

    def middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return a.minimum(b).maximum(a.maximum(b).minimum(c))

    def across(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x[..., :-2], x[..., 1:-1], x[..., 2:]

    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    up, here, down = padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :]
    lows = across(up.minimum(here).minimum(down))
    highs = across(up.maximum(here).maximum(down))
    return middle(
        lows[0].maximum(lows[1]).maximum(lows[2]),
        middle(*across(middle(up, here, down))),
        highs[0].minimum(highs[1]).minimum(highs[2]),
    )
