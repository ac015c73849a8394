import numpy as np
import pytest

from cxrflow.training.examples import Examples
from cxrflow.training.jobs import Start
from cxrflow.training.plan import PhaseDatasets, Planner
from cxrflow.training.settings import TrainSettings


class Killed(BaseException):
    pass


class Squares:
    """Noise, with a bright square in the odd ones. It can stand in for a kill at a given read."""

    Killed = Killed

    def __init__(self):
        self.reads, self.kill_at = 0, None

    def take(self, keys):
        self.reads += 1
        if self.reads == self.kill_at:
            raise Killed
        pixels = np.stack([np.random.default_rng(int(k)).integers(0, 150, (32, 32)) for k in keys])
        pixels[[int(key) % 2 == 1 for key in keys], 8:20, 8:20] += 100
        return pixels.astype(np.uint8)


@pytest.fixture
def phase():
    numbers = np.arange(72)
    keys, targets = numbers.astype(str), np.eye(2, dtype=bool)[numbers % 2]
    patients = (numbers // 4 * 2 + numbers % 2).astype(str)
    every = Examples(Squares(), keys, keys, patients, targets)
    splits = (every[rows] for rows in np.split(numbers, [40, 56]))
    return PhaseDatasets("main", "binary", ("plain", "square"), *splits, None, {})


@pytest.fixture
def planner(tmp_path):
    def make(folder="jobs", members=1, fit=None, **train):
        backbone = {"name": "resnet18", "cut": "layer2", "head": "pool", "dropout": 0.3}
        fit = {"epochs": 3, "batch": 10, "augment": {"turn": 9, "flip": True}} | (fit or {})
        backbones = [backbone | {"members": members}]
        settings = TrainSettings(backbones=backbones, size=32, fit=fit, **train)
        return Planner(settings, lambda _: Start("random", "random"), tmp_path / folder)

    return make
