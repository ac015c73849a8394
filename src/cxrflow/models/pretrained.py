"""A whole backbone with its starting weights: ImageNet's, a file's or random ones."""

import hashlib
from functools import cache
from pathlib import Path

from torch import nn

from cxrflow.errors import InputError
from cxrflow.models.catalog import BACKBONES
from cxrflow.models.wide_resnet import wide_resnet


def create_backbone(backbone: str, weights: str) -> nn.Module:
    """`weights` is "imagenet", "random" or a file with the whole backbone's state."""
    import timm  # It takes seconds to import, and planning a study needs no network.

    from cxrflow.models.nasnet import nasnet_mobile

    not_in_timm = {"wide_resnet": wide_resnet, "nasnet_mobile": nasnet_mobile}
    name = (BACKBONES[backbone].imagenet if backbone in BACKBONES else None) or backbone
    if name not in not_in_timm and not timm.is_model(name):
        raise InputError(
            "unknown_backbone",
            f'params.yaml: there is no backbone "{backbone}". Choose one of '
            f"{', '.join(BACKBONES)}, or give the name of a convolutional model in timm.",
        )
    if weights == "imagenet":
        return _download(name, backbone)
    model = not_in_timm[name]() if name in not_in_timm else timm.create_model(name)
    if weights != "random":
        _load_file(model, backbone, Path(weights))
    return model


@cache
def imagenet_revision(backbone: str) -> str:
    """What identifies a backbone's ImageNet weights: the pinned commit, or else their SHA-256."""
    if revision := _pinned(backbone):
        return revision
    checksum = hashlib.sha256()
    for tensor in create_backbone(backbone, "imagenet").state_dict().values():
        checksum.update(tensor.numpy().tobytes())
    return checksum.hexdigest()


def _pinned(backbone: str) -> str | None:
    return BACKBONES[backbone].revision if backbone in BACKBONES else None


def _download(name: str, backbone: str) -> nn.Module:
    import timm

    revision = _pinned(backbone)
    source = {"hf_hub_id": f"timm/{name}@{revision}"} if revision else None
    try:
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source)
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
