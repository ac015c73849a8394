"""The peak memory of one epoch on 1,000 images and on 10,000, each in a fresh process."""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from cxrflow.data.store import ImageStore

SIZES, STORED = (1_000, 10_000), 256


def train(folder: Path, hashes: np.ndarray) -> float:
    from cxrflow.models.classifier import Classifier, ClassifierDesign
    from cxrflow.models.preprocessing import Preprocessing
    from cxrflow.training.examples import Examples
    from cxrflow.training.fit import Fit
    from cxrflow.training.settings import FitSettings

    targets = np.eye(2, dtype=bool)[np.arange(len(hashes)) % 2]
    examples = Examples(ImageStore(folder, STORED), hashes, hashes, hashes, targets)
    design = ClassifierDesign(
        "resnet18", "layer2", "pool", 0, "binary", (*"ab",), Preprocessing(32)
    )
    fit = Fit(
        "fit", Classifier(design), examples, examples[np.arange(64)], FitSettings(epochs=1), 0
    )
    fit.run(folder / "checkpoint")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    random, spawn = np.random.default_rng(0), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, f"{number}.png") for number in range(max(SIZES))]
        for file in files:
            Image.fromarray(random.integers(0, 256, (64, 64), dtype=np.uint8)).save(file)
        hashes = ImageStore(Path(name), STORED).add(files).file_hash.to_numpy(str)
        for count in SIZES:
            with ProcessPoolExecutor(1, spawn) as pool:
                peak = pool.submit(train, Path(name), hashes[:count]).result()
            print(
                f"{count:,} images, {count * STORED**2 / 1e9:.2f} GB of pixels: peak {peak:.2f} GB"
            )


if __name__ == "__main__":
    main()
