"""A backbone up to its cut: grey images in, feature maps out."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from cxrflow.errors import InputError
from cxrflow.models.catalog import BACKBONES
from cxrflow.models.folding import folded
from cxrflow.models.wide_resnet import wide_resnet

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Trunk(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, backbone: str, cut: str | None, weights: str, *, normalise: bool) -> None:
        """`weights` is "imagenet", "random" or a file with the whole backbone's state.

        With `normalise`, 0-1 inputs get the mean and deviation that the weights were trained with.
        """
        super().__init__()
        model = _create(backbone, weights)
        self.blocks = _cut(model, backbone, cut) if backbone in BACKBONES else _Whole(model)
        trained = getattr(model, "pretrained_cfg", {})
        mean = trained.get("mean", IMAGENET_MEAN) if normalise else (0.0, 0.0, 0.0)
        std = trained.get("std", IMAGENET_STD) if normalise else (1.0, 1.0, 1.0)
        # A function and not a module, so that the stored weights are the blocks' alone.
        self._partly_frozen: Callable[[Tensor], Tensor] | None = None
        self.register_buffer("mean", torch.tensor(mean).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(1, 3, 1, 1))

    def forward(self, grey: Tensor) -> Tensor:
        maps = (self._partly_frozen or self.blocks)(self._colour(grey))
        return maps[0] if isinstance(maps, tuple) else maps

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
        fixed = folded(self.blocks[:count].requires_grad_(False), self._colour(grey))
        rest = self.blocks[count:]
        self._partly_frozen = lambda colour: rest(fixed(colour))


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


def _create(backbone: str, weights: str) -> nn.Module:
    import timm  # It takes seconds to import, and planning a study needs no network.

    from cxrflow.models.nasnet import nasnet_mobile

    own = {"wide_resnet": wide_resnet, "nasnet_mobile": nasnet_mobile}
    name = (BACKBONES[backbone].imagenet if backbone in BACKBONES else None) or backbone
    if name not in own and not timm.is_model(name):
        raise InputError(
            "unknown_backbone",
            f'params.yaml: there is no backbone "{backbone}". Choose one of '
            f"{', '.join(BACKBONES)}, or give the name of a convolutional model in timm.",
        )
    if weights == "imagenet":
        return _download(name, backbone)
    model = own[name]() if name in own else timm.create_model(name)
    if weights != "random":
        _load_file(model, backbone, Path(weights))
    return model


def _download(name: str, backbone: str) -> nn.Module:
    import timm

    try:
        return timm.create_model(name, pretrained=True)
    except Exception as error:  # The hub, urllib and timm each have their own.
        raise InputError(
            "no_weights",
            f"The ImageNet weights of {backbone} (timm's {name}) could not be downloaded "
            f"({type(error).__name__}). Connect this machine, or fetch the file elsewhere and name "
            "it as this backbone's `weights` in params.yaml. `weights: random` trains without.",
        ) from error


def _load_file(model: nn.Module, backbone: str, file: Path) -> None:
    from timm.models import load_state_dict

    try:
        state = load_state_dict(str(file), weights_only=True)
    except Exception as error:  # safetensors, zipfile and the unpickler each have their own.
        raise InputError(
            "bad_weights", f"{file}: not a safetensors file or a PyTorch state dict. Fetch it anew."
        ) from error
    wanted = model.state_dict()
    # The classifier is thrown away, so the file may have been trained on any classes.
    classifier = getattr(model, "pretrained_cfg", {}).get("classifier", "classifier")
    needed = [k for k in wanted if not k.startswith(classifier) and "num_batches" not in k]
    absent = [k for k in needed if k not in state or state[k].shape != wanted[k].shape]
    if absent:
        raise InputError(
            "bad_weights",
            f"{file}: {len(absent)} of {backbone}'s {len(needed)} tensors are missing or of "
            f"another shape, first {absent[0]}. Name a file saved from timm's {backbone}.",
        )
    model.load_state_dict({key: state[key] for key in needed}, strict=False)
