"""Merge batch norm into the convolution before it, for layers that no longer learn."""

from copy import deepcopy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

M = TypeVar("M", bound=nn.Module)


@torch.no_grad()
def folded(network: M, example: Tensor) -> M:
    """A copy that gives the same output with fewer passes over memory."""
    merged = deepcopy(network).eval()
    pairs, expected = _pairs(merged, example)
    for convolution, norm in pairs:
        module = merged.get_submodule(norm)
        fused = fuse_conv_bn_eval(merged.get_submodule(convolution), module)  # type: ignore[type-var,arg-type]
        merged.set_submodule(convolution, fused)
        merged.set_submodule(norm, getattr(module, "act", nn.Identity()))  # timm's norms have one.
    # Where a shortcut also reads a convolution's output, as in pre-activation blocks, it is unsafe.
    same = (merged(example) - expected).abs().max() <= 1e-4 * expected.abs().max()
    return merged if same else deepcopy(network).eval()


def _pairs(network: nn.Module, example: Tensor) -> tuple[list[tuple[str, str]], Tensor]:
    """The names of each plain convolution and the batch norm that reads it, and the output."""
    names = {module: name for name, module in network.named_modules()}
    pairs: list[tuple[str, str]] = []
    last: dict[str, Tensor] = {}

    def record_pair(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        pairs.extend(
            (name, names[module])
            for name, made in last.items()
            if made is inputs[0] and isinstance(module, nn.BatchNorm2d)
        )
        last.clear()
        if type(module) is nn.Conv2d:
            last[names[module]] = output

    watched = (each for each in names if isinstance(each, nn.Conv2d | nn.BatchNorm2d))
    hooks = [module.register_forward_hook(record_pair) for module in watched]
    output = network(example)
    for hook in hooks:
        hook.remove()
    return pairs, output
