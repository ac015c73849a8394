"""A backbone up to its cut: grey images in, feature maps out."""

from collections import OrderedDict
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from cxrflow.errors import InputError
from cxrflow.models.catalog import BACKBONES
from cxrflow.models.folding import folded
from cxrflow.models.pretrained import create_backbone

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoder(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, backbone: str, cut: str | None, weights: str, *, normalise: bool) -> None:
        """`weights` is "imagenet", "random" or a file with the whole backbone's state.

        With `normalise`, 0-1 inputs get the mean and deviation that the weights were trained with.
        """
        super().__init__()
        self.backbone = backbone
        model = create_backbone(backbone, weights)
        self.blocks = _cut(model, backbone, cut) if backbone in BACKBONES else _Whole(model)
        trained = getattr(model, "pretrained_cfg", {})
        mean = trained.get("mean", IMAGENET_MEAN) if normalise else (0.0, 0.0, 0.0)
        std = trained.get("std", IMAGENET_STD) if normalise else (1.0, 1.0, 1.0)
        # A function and not a module, so that the stored weights are the blocks' alone.
        self._partly_frozen: Callable[[Tensor], Tensor] | None = None
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))

    def forward(self, grey: Tensor) -> Tensor:
        """(n, 1, size, size) images to (n, maps, height, width)."""
        maps = (self._partly_frozen or self.blocks)(self._colour(grey))
        return maps[0] if isinstance(maps, tuple) else maps

    def count_maps(self, size: int) -> int:
        """The number of feature maps. Refuses an image `size` or a backbone that gives none."""
        try:
            with torch.no_grad():
                shape = self.eval()(torch.zeros(1, 1, size, size)).shape
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                "bad_params",
                f"params.yaml: {self.backbone} cannot take images of {size} px. Raise train.size, "
                "and use a convolutional backbone.",
            ) from error
        if len(shape) != 4 or shape[2] != shape[3]:
            raise InputError(
                "unknown_backbone",
                f"params.yaml: {self.backbone} is not convolutional. Choose one that is.",
            )
        self.train()
        return shape[1]

    def _colour(self, grey: Tensor) -> Tensor:
        return ((grey - self.mean) / self.std).contiguous(memory_format=torch.channels_last)

    def freeze(self, shrink: int, grey: Tensor) -> None:
        """Stop training the first blocks, whose maps are at least 1 / `shrink` of the image."""
        assert isinstance(self.blocks, nn.Sequential)
        maps, count = self._colour(grey), 0
        for block in self.blocks[:-1]:
            maps = block.eval()(maps)
            # Unpadded convolutions lose a few pixels, which is no halving.
            if isinstance(maps, tuple) or 1.5 * shrink * maps.shape[-1] < grey.shape[-1]:
                break
            count += 1
        frozen = folded(self.blocks[:count].requires_grad_(False), self._colour(grey))
        rest = self.blocks[count:]
        self._partly_frozen = lambda colour: rest(frozen(colour))


class _Whole(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.model.reset_classifier(0)  # type: ignore[operator]

    def forward(self, x: Tensor) -> Tensor:
        return self.model.forward_features(x)  # type: ignore[operator]


def _blocks(model: nn.Module, container: str) -> Iterator[tuple[str, nn.Module]]:
    for name, child in model.named_children():
        if name == container:
            yield from ((f"{name}.{inner}", block) for inner, block in child.named_children())
        else:
            yield name, child


def _cut(model: nn.Module, backbone: str, cut: str | None) -> nn.Module:
    row = BACKBONES[backbone]
    kept: OrderedDict[str, nn.Module] = OrderedDict()
    for name, block in _blocks(model, row.container):
        kept[name.replace(".", "_")] = block
        if name == (row.cuts[cut] if cut else row.last):
            break
    return nn.Sequential(kept)
