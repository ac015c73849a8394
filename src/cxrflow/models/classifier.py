"""A trunk and a head: one member of an ensemble."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from cxrflow.errors import InputError
from cxrflow.models.preprocessing import Preprocessing
from cxrflow.models.trunk import Trunk

HEAD_MAPS = 1024


@dataclass(frozen=True)
class ClassifierDesign:
    backbone: str
    cut: str | None
    head: str
    """Either `conv`, Rajaraman's 1024-map convolution before the pooling, or `pool`."""
    dropout: float
    task: str
    classes: tuple[str, ...]
    preprocessing: Preprocessing

    def uncut(self) -> "ClassifierDesign":
        return replace(self, cut=None, head="pool")


class Classifier(nn.Module):
    def __init__(self, design: ClassifierDesign, weights: str = "random") -> None:
        super().__init__()
        self.design = design
        normalise = not design.preprocessing.standardise
        self.trunk = Trunk(design.backbone, design.cut, weights, normalise=normalise)
        maps = self._count_maps()
        self.neck = nn.Sequential()
        if design.head == "conv":
            self.neck.extend([nn.Conv2d(maps, HEAD_MAPS, 3, padding=1), nn.ReLU(inplace=True)])
            maps = HEAD_MAPS
        self.dropout = nn.Dropout(design.dropout)
        self.dense = nn.Linear(maps, len(design.classes))

    def _count_maps(self) -> int:
        name, size = self.design.backbone, self.design.preprocessing.size
        try:
            with torch.no_grad():
                shape = self.trunk.eval()(torch.zeros(1, 1, size, size)).shape
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                "bad_params",
                f"params.yaml: {name} cannot take images of {size} px. Raise train.size, and use "
                "a convolutional backbone.",
            ) from error
        if len(shape) != 4 or shape[2] != shape[3]:
            raise InputError(
                "unknown_backbone", f"params.yaml: {name} is not convolutional. Choose one that is."
            )
        self.trunk.train()
        return shape[1]

    def maps(self, images: Tensor) -> Tensor:
        """The deepest feature maps."""
        return self.neck(self.trunk(images))

    def forward(self, images: Tensor) -> Tensor:
        return self.dense(self.dropout(self.maps(images).mean(dim=(2, 3))))

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() if self.design.task == "multilabel" else logits.softmax(dim=1)

    def inherit(self, parent: "Classifier") -> None:
        """Take everything but the dense layer from a network of an earlier phase."""
        ours, theirs = ((d.backbone, d.cut, d.head) for d in (self.design, parent.design))
        if ours != theirs:
            raise InputError(
                "bad_params",
                f"params.yaml: the model to start from has backbone, cut and head {theirs}, but "
                f"train.backbones asks for {ours}. Make them the same.",
            )
        self.trunk.blocks.load_state_dict(parent.trunk.blocks.state_dict())
        self.neck.load_state_dict(parent.neck.state_dict())


def count_parameters(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def share_kept(network: Classifier) -> float:
    """Parameters as a share of those of the same backbone, uncut, with a dense layer alone."""
    whole = network.design.uncut()
    # Some backbones take a small image only while cut.
    whole = replace(whole, preprocessing=Preprocessing(max(whole.preprocessing.size, 96)))
    return count_parameters(network) / count_parameters(Classifier(whole))
