"""A network as one safetensors file, whose header holds its design as JSON."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor

from cxrflow.arrays import read_arrays, write_arrays
from cxrflow.models.classifier import Classifier, ClassifierDesign
from cxrflow.models.contents import FORMAT
from cxrflow.models.preprocessing import Preprocessing
from cxrflow.models.unet import UNet, UNetDesign

Network = Classifier | UNet
N = TypeVar("N", Classifier, UNet)
_DESIGNS = {Classifier: ClassifierDesign, UNet: UNetDesign}


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    write_arrays(path, arrays, **{"format": FORMAT} | header)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    arrays, header = read_arrays(path, FORMAT)
    return {name: torch.from_numpy(array) for name, array in arrays.items()}, header


def save_network(network: Network, path: Path) -> None:
    header = {"kind": type(network).__name__, "design": asdict(network.design)}
    write_tensors(path, network.state_dict(), header)


def load_network(kind: type[N], path: Path) -> N:
    tensors, header = read_tensors(path)
    design: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in header["design"].items()
    }
    design["preprocessing"] = Preprocessing(**design["preprocessing"])
    network = kind(_DESIGNS[kind](**design))
    network.load_state_dict(tensors)
    return network.eval()
