"""Lung cropper, members and rule: from stored pixels to probabilities."""

from pathlib import Path

import numpy as np
import torch

from cxrflow.models.classifier import Classifier
from cxrflow.models.contents import CROPPER, Contents, member_file
from cxrflow.models.cropper import Cropper
from cxrflow.models.device import pick_device, place
from cxrflow.models.rules import RULES
from cxrflow.models.storage import load_network
from cxrflow.models.unet import UNet


@torch.inference_mode()
def score(
    network: Classifier, pixels: np.ndarray, boxes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and deepest features. Always float32, whatever precision training used."""
    images = network.design.preprocessing(pixels, boxes, network.dense.weight.device)
    features = network.features(images)
    probabilities = network.probabilities(network.dense(features).double())
    return probabilities.cpu().numpy(), features.cpu().numpy()


class Predictor:
    def __init__(self, folder: Path) -> None:
        self.contents = contents = Contents.read(folder)
        self.members = [load_network(Classifier, member_file(folder, n)) for n in contents.members]
        for member in self.members:
            place(member, pick_device())
        self.cropper = None
        if contents.margin is not None:
            self.cropper = Cropper(load_network(UNet, folder / CROPPER), contents.margin)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Uncalibrated (images, classes) probabilities for a batch of stored pixels."""
        boxes = self.cropper.boxes(pixels) if self.cropper else None
        scores = np.stack([score(member, pixels, boxes)[0] for member in self.members])
        return RULES[self.contents.rule](scores, self.contents.weights, self.contents.task)
