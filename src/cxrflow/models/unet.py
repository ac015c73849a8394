"""Rajaraman's lung U-Net, with Gaussian dropout in its encoder."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cxrflow.models.preprocessing import Preprocessing

LEVELS = 5
NOISY_LEVELS = 2


@dataclass(frozen=True)
class UNetDesign:
    width: int
    """Maps at the first level; they double at each of the next."""
    dropout: float
    preprocessing: Preprocessing
    task: ClassVar[str] = "segmentation"


class GaussianDropout(nn.Module):
    """Multiply by noise with the mean and variance of ordinary dropout (Srivastava 2014)."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.deviation = (rate / (1 - rate)) ** 0.5

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.empty_like(x).normal_(1, self.deviation) if self.training else x


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    # Batch norm would learn the variance of the dropout's noise and miss it at inference.
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.GroupNorm(min(8, outputs), outputs),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    def __init__(self, design: UNetDesign) -> None:
        super().__init__()
        self.design = design
        widths = [design.width * 2**level for level in range(LEVELS)]
        self.encoder = nn.ModuleList()
        for level, (inputs, outputs) in enumerate(pairwise([1, *widths])):
            self.encoder.append(_layer(inputs, outputs, stride=2) + _layer(outputs, outputs))
            if level >= LEVELS - NOISY_LEVELS:
                self.encoder[-1].append(GaussianDropout(design.dropout))  # type: ignore[operator]
        rising = list(pairwise(reversed(widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(deep, shallow, 1) for deep, shallow in rising)
        self.decoder = nn.ModuleList(_layer(2 * shallow, shallow) for _, shallow in rising)
        # Four logits for each position at half size make the mask at full size.
        self.dense = nn.Conv2d(widths[0], 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        """(n, 1, size, size) to logits of the same shape."""
        skips, x = [], images.contiguous(memory_format=torch.channels_last)
        for level in self.encoder:
            x = level(x)
            skips.append(x)
        for narrow, level, skip in zip(self.narrow, self.decoder, skips[-2::-1], strict=True):
            x = level(torch.cat([F.interpolate(narrow(x), skip.shape[-2:]), skip], dim=1))
        return F.pixel_shuffle(self.dense(x), 2)
