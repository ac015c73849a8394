"""All that a killed fit needs to go on from its last epoch."""

from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor, nn
from torch.optim import Optimizer

from cxrflow.models.storage import read_tensors, write_tensors

Curves = list[dict[str, float]]


@dataclass
class Checkpoint:
    network: nn.Module
    optimiser: Optimizer
    curves: Curves = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    hardware: list[dict[str, str]] = field(default_factory=list)
    """Each epoch's device and precision: a fit may go on on another machine."""

    def save(self, path: Path) -> None:
        groups = {"now": self.network.state_dict(), "best": self.best}
        groups |= {
            str(index): moments for index, moments in self.optimiser.state_dict()["state"].items()
        }
        flat = {f"{group}/{k}": v for group, tensors in groups.items() for k, v in tensors.items()}
        write_tensors(path, flat, {"curves": self.curves, "hardware": self.hardware})

    def restore(self, path: Path) -> None:
        flat, header = read_tensors(path)
        groups: dict[str, dict[str, Tensor]] = {}
        for name, tensor in flat.items():
            group, key = name.split("/")
            groups.setdefault(group, {})[key] = tensor
        self.curves, self.best = header["curves"], groups.pop("best", {})
        self.hardware = header["hardware"]
        self.network.load_state_dict(groups.pop("now"))
        state = {int(index): moments for index, moments in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        # A fused optimiser pairs a weight with its state by position in memory, and the file
        # holds both in row order, not channels-last.
        for weight, moments in self.optimiser.state.items():
            for key, tensor in moments.items():
                if tensor.shape == weight.shape:
                    moments[key] = weight.detach().clone().copy_(tensor)
