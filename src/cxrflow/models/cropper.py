"""From a U-Net's mask to the lungs' box."""

import numpy as np
import torch
import torch.nn.functional as F

from cxrflow.models.device import pick_device, place
from cxrflow.models.unet import UNet

# Lungs fill neither a sliver of a chest radiograph nor nearly all of it.
PLAUSIBLE_AREA = (0.05, 0.85)
SMALLEST_EXTENT = 0.25
SPECK = 0.03


class Cropper:
    def __init__(self, network: UNet, margin: float) -> None:
        self.network, self.margin, self.device = network.eval(), margin, pick_device()
        place(network, self.device)

    @torch.inference_mode()
    def masks(self, pixels: np.ndarray) -> np.ndarray:
        """Lung masks at the U-Net's size, without the specks that would stretch a box."""
        images = self.network.design.preprocessing(pixels, None, self.device)
        lung = (self.network(images) > 0).float()
        radius = max(1, round(lung.shape[-1] * SPECK / 2))
        cores = -_dilate(-lung, radius)
        return (lung * _dilate(cores, 3 * radius))[:, 0].bool().cpu().numpy()

    def boxes(self, pixels: np.ndarray) -> np.ndarray:
        """Left, top, right, bottom in stored pixels; the whole image for an implausible mask."""
        size = pixels.shape[-1]
        return np.array([lung_box(mask, size, self.margin) for mask in self.masks(pixels)])


def _dilate(masks: torch.Tensor, radius: int) -> torch.Tensor:
    wide = F.max_pool2d(masks, (1, 2 * radius + 1), stride=1, padding=(0, radius))
    return F.max_pool2d(wide, (2 * radius + 1, 1), stride=1, padding=(radius, 0))


def _extent(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    first, last = np.array([columns[[0, -1]], rows[[0, -1]]]).T
    return first / len(mask), (last + 1) / len(mask)


def is_plausible(mask: np.ndarray) -> bool:
    if not PLAUSIBLE_AREA[0] <= mask.mean() <= PLAUSIBLE_AREA[1]:
        return False
    start, end = _extent(mask)
    return bool((end - start).min() >= SMALLEST_EXTENT)


def lung_box(mask: np.ndarray, size: int, margin: float) -> np.ndarray:
    """The box around a square mask, `margin` of the image wider each way, in an image of `size`."""
    if not is_plausible(mask):
        return np.array([0, 0, size, size])
    start, end = _extent(mask)
    box = np.concatenate([np.floor((start - margin) * size), np.ceil((end + margin) * size)])
    return box.clip(0, size).astype(int)
