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
_STORED_PREFIXES = {"encoder.": "trunk.", "head.neck.": "neck.", "head.dense.": "dense."}
"""A classifier's tensors keep these names in files: a version is known by its files' hash."""


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    write_arrays(path, arrays, **{"format": FORMAT} | header)


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    arrays, header = read_arrays(path, FORMAT)
    return {name: torch.from_numpy(array) for name, array in arrays.items()}, header


def save_network(network: Network, path: Path) -> None:
    header = {"kind": type(network).__name__, "design": asdict(network.design)}
    write_tensors(
        path, {_stored_name(network, k): v for k, v in network.state_dict().items()}, header
    )


def load_network(kind: type[N], path: Path) -> N:
    tensors, header = read_tensors(path)
    design: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in header["design"].items()
    }
    design["preprocessing"] = Preprocessing(**design["preprocessing"])
    network = kind(_DESIGNS[kind](**design))
    names = {_stored_name(network, name): name for name in network.state_dict()}
    network.load_state_dict({names[stored]: tensor for stored, tensor in tensors.items()})
    return network.eval()


def _stored_name(network: Network, name: str) -> str:
    for prefix, stored in _STORED_PREFIXES.items():
        if isinstance(network, Classifier) and name.startswith(prefix):
            return stored + name.removeprefix(prefix)
    return name
