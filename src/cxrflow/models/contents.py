"""A model as a folder of safetensors and JSON. Describing one needs no torch."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from cxrflow.arrays import check_format
from cxrflow.atomic import read_json, write_json

FORMAT = 1
BATCH = 16
"""Images scored at once."""
CROPPER = "cropper.safetensors"
DECISION = "decision.json"
FAMILIAR = "familiar.safetensors"
HEAT = "heat.json"
SEEN = "seen.safetensors"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class ModelManifest:
    """The contents of model.json: what the folder holds, and how its members are combined."""

    stored_size: int
    classes: Sequence[str] = ()
    task: str = ""
    members: Sequence[str] = ()
    rule: str = "mean"
    weights: Sequence[float] | None = None
    margin: float | None = None
    """The margin of the lung crop; None where the whole image is used."""

    def write(self, folder: Path, members: Sequence[Path], cropper: Path | None) -> None:
        write_json(folder / "model.json", {"format": FORMAT, **asdict(self)})
        for name, file in zip(self.members, members, strict=True):
            shutil.copyfile(file, member_file(folder, name))
        if cropper:
            shutil.copyfile(cropper, folder / CROPPER)

    @classmethod
    def read(cls, folder: Path) -> "ModelManifest":
        fields = read_json(folder / "model.json")
        check_format(folder, fields.pop("format"), FORMAT)
        return cls(**fields)


def member_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"
