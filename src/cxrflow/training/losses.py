"""What the fit loop minimises."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]


def class_loss(task: str, targets: np.ndarray, *, balance: bool, device: torch.device) -> Loss:
    """Cross-entropy. With `balance`, each class of the training `targets` weighs the same."""
    counts = torch.tensor(targets.sum(axis=0), dtype=torch.float32, device=device).clamp(min=1)
    if task == "multilabel":
        odds = (len(targets) - counts).clamp(min=1) / counts if balance else None
        return torch.nn.BCEWithLogitsLoss(pos_weight=odds)
    weights = len(targets) / (len(counts) * counts) if balance else None
    return torch.nn.CrossEntropyLoss(weight=weights)


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy plus Dice loss (Rajaraman 2020). Pixels below zero in `masks` are ignored."""
    counted, lung = (masks >= 0).float(), masks.clamp(min=0)
    entropy = F.binary_cross_entropy_with_logits(logits, lung, weight=counted)
    predicted = logits.sigmoid() * counted
    overlap, total = (x.sum(dim=(1, 2, 3)) for x in (predicted * lung, predicted + lung))
    return entropy + 1 - ((2 * overlap + 1) / (total + 1)).mean()
