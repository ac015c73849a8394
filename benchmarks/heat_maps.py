"""Scores with Grad-CAM maps for an ensemble, beside pytorch-grad-cam over the same members.

`pip install --no-deps grad-cam ttach`: its own OpenCV would replace the headless one.
"""

import time

import numpy as np
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

from cxrflow.localization import heat
from cxrflow.models.classifier import Classifier, ClassifierDesign
from cxrflow.models.contents import BATCH
from cxrflow.models.predictor import for_scoring, score
from cxrflow.models.preprocessing import Preprocessing

SIZE, IMAGES, CPU = 224, 32, torch.device("cpu")
BACKBONES = ("densenet121", "resnet18", "mobilenet_v2")


def member(backbone: str) -> Classifier:
    torch.manual_seed(0)
    design = ClassifierDesign(backbone, None, "pool", 0, "binary", ("a", "b"), Preprocessing(SIZE))
    return Classifier(design, "imagenet").eval()


def ours(members: list[Classifier], pixels: np.ndarray) -> np.ndarray:
    readings = [score(network, pixels, None) for network in members]
    by_image = zip(*(reading.activations for reading in readings), strict=True)
    return np.stack([heat.of_members(own, "grad_cam", 1, "binary", heat.WHOLE) for own in by_image])


def theirs(members: list[Classifier], pixels: np.ndarray) -> np.ndarray:
    images, maps = Preprocessing(SIZE)(pixels, None, CPU), []
    for network in members:
        with GradCAM(network, [network.head.neck]) as cam:
            cam.get_target_width_height = lambda _: (heat.GRID, heat.GRID)
            own = cam(images, [ClassifierOutputTarget(1)] * len(images))
        maps.append(own * (own >= heat.NOISE))
    return np.mean(maps, axis=0)


def main() -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (IMAGES, 256, 256), dtype=np.uint8)
    seconds, results = [], []
    for run, prepare in ((theirs, lambda network: network), (ours, for_scoring)):
        members = [prepare(member(name)) for name in BACKBONES]
        run(members, pixels[:BATCH])
        start = time.perf_counter()
        results.append(np.concatenate([run(members, x) for x in np.split(pixels, IMAGES // BATCH)]))
        seconds.append(time.perf_counter() - start)
    # A value within rounding of 20% may be dropped by one and kept by the other.
    difference = np.quantile(abs(results[0] - results[1]), 0.9999)
    print(f"pytorch-grad-cam {seconds[0]:.2f} s, cxrflow {seconds[1]:.2f} s for {IMAGES} images")
    print(f"{seconds[0] / seconds[1]:.1f}x; 99.99% of the maps' values agree to {difference:.0e}")


if __name__ == "__main__":
    main()
