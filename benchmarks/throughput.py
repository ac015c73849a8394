"""Training images per second: the same whole network, size and batch, from Kermany's JPEG files.

Each contender runs in a process of its own. Its clock starts once it is imported and its network
is built, and covers reading the files (into a cache or store, if it has one) and three epochs.
A study trains its members side by side, a core each, so that is timed too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

EPOCHS, BATCH = 3, 16
# cxrflow's name, timm's, the size, and how many files.
NETWORKS = [
    ("densenet121", "densenet121.tv_in1k", 224, 48),
    ("mobilenet_v2", "mobilenetv2_100.ra_in1k", 160, 256),
]


def peer(kind: str, files: list[str], _: str, name: str, size: int) -> float:
    import torch
    from peers import training

    from cxrflow.models.device import uses_bfloat16

    network, optimiser = training.network_and_optimiser(name, 2)
    rows, options = [(file, number % 2) for number, file in enumerate(files)], {}
    if kind != "plain":
        import monai  # noqa: F401  (before the clock starts)
    if kind == "monai, our format":
        network.to(memory_format=torch.channels_last)
        options = {"layout": torch.channels_last}
        options["bfloat16"] = uses_bfloat16(torch.device(training.DEVICE), "auto")
    start = time.monotonic()
    if kind == "plain":
        batches = training.plain_loader(rows, size, BATCH).__iter__
    else:
        batches = training.monai_loader(rows, size, BATCH)
    for _ in range(EPOCHS):
        training.train_epoch(network, optimiser, batches(), **options)
    return EPOCHS * len(files) / (time.monotonic() - start)


def ours(kind: str, files: list[str], backbone: str, _: str, size: int) -> float:
    import numpy as np
    import torch

    from cxrflow.data.store import ImageStore
    from cxrflow.models.classifier import Classifier, ClassifierDesign
    from cxrflow.models.memory import reuse_memory
    from cxrflow.models.preprocessing import Preprocessing
    from cxrflow.training.batches import Batch
    from cxrflow.training.examples import Examples
    from cxrflow.training.fit import Fit
    from cxrflow.training.settings import FitSettings

    design = ClassifierDesign(backbone, None, "pool", 0, "binary", ("a", "b"), Preprocessing(size))
    network = Classifier(design, "imagenet")
    settings = FitSettings(
        optimiser="adam", batch=BATCH, epochs=EPOCHS, augment={"turn": 15, "flip": True}
    )
    with tempfile.TemporaryDirectory() as folder:
        start, store = time.monotonic(), ImageStore(Path(folder), 256)
        hashes = store.add(list(map(Path, files))).file_hash.to_numpy(str)
        targets = np.eye(2, dtype=bool)[np.arange(len(files)) % 2]
        examples = Examples(store, hashes, hashes, hashes, targets)
        fit = Fit("", network, examples, examples, settings, 0)
        if kind == "cxrflow":
            for epoch in range(EPOCHS):
                fit.train_epoch(epoch)
        else:
            batch = Batch(
                torch.rand(BATCH, 1, size, size, device=fit.device),
                torch.eye(2, device=fit.device)[[0] * BATCH],
            )
            network.train()
            reuse_memory()
            start = time.monotonic()
            sum(fit.step(batch) for _ in range(EPOCHS * len(files) // BATCH)).item()
        return EPOCHS * len(files) / (time.monotonic() - start)


CONTENDERS = {
    kind: partial(measure, kind)
    for measure, kinds in [
        (peer, ["plain", "monai", "monai, our format"]),
        (ours, ["cxrflow", "our step alone"]),
    ]
    for kind in kinds
}


def rate(kind: str, job: list, processes: int = 1) -> float:
    environment = os.environ | ({"OMP_NUM_THREADS": "1"} if processes > 1 else {})

    def one(_: int) -> float:
        command, given = [sys.executable, __file__, kind], json.dumps(job).encode()
        return float(subprocess.check_output(command, input=given, env=environment).split()[-1])

    with ThreadPoolExecutor(processes) as pool:
        return processes * min(pool.map(one, range(processes)))


def run(data: Path) -> None:
    import torch

    every = sorted(map(str, (data / "kermany").rglob("*.jp*g")))
    print(f"{torch.get_num_threads()} threads; CUDA: {torch.cuda.is_available()}")
    for backbone, name, size, count in NETWORKS:
        count *= 20 if torch.cuda.is_available() else 1
        job = [every[:count], backbone, name, size]
        rates = {kind: rate(kind, job) for kind in CONTENDERS}
        if not torch.cuda.is_available():
            rates["side by side"] = rate("cxrflow", job, min(4, torch.get_num_threads()))
        print(f"{backbone}, {size} px, batch {BATCH}")
        for kind, own in rates.items():
            print(f"  {kind:18} {own:6.1f} images/s; cxrflow is {rates['cxrflow'] / own:.2f}x")


if __name__ == "__main__":
    print(CONTENDERS[sys.argv[1]](*json.load(sys.stdin)))
