"""Arrays that travel with a model: one safetensors file, whose header holds its format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cxrflow.errors import InputError


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], **header: Any) -> None:
    packed = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    path.write_bytes(save(packed, {"cxrflow": json.dumps(header)}))


def read_arrays(path: Path, newest: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["cxrflow"])
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    except SafetensorError:
        raise InputError(
            "bad_weights", f"{path} is damaged. Run `dvc repro` in its study."
        ) from None
    if header["format"] > newest:
        raise InputError("newer_format", f"{path} is from a newer cxrflow. Upgrade it.")
    return arrays, header
