"""A network as one safetensors file, whose header holds its design as JSON."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from cxrflow.atomic import writing
from cxrflow.errors import InputError
from cxrflow.models.classifier import Classifier, ClassifierDesign
from cxrflow.models.contents import FORMAT, check_format
from cxrflow.models.preprocessing import Preprocessing
from cxrflow.models.unet import UNet, UNetDesign

Network = Classifier | UNet
N = TypeVar("N", Classifier, UNet)
_DESIGNS = {Classifier: ClassifierDesign, UNet: UNetDesign}


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with writing(path) as scratch:
        scratch.write_bytes(save(packed, {"cxrflow": json.dumps({"format": FORMAT, **header})}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["cxrflow"])
            tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            "bad_weights", f"{path} is damaged. Delete its folder and run `dvc repro` again."
        ) from error
    check_format(path, header["format"])
    return tensors, header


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
