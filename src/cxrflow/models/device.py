"""Where networks run, and in which precision. Both are tried before they are used."""

import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from textwrap import shorten

import torch
import torch.nn.functional as F
from torch import nn

from cxrflow.errors import InputError
from cxrflow.log import log

CPU = torch.device("cpu")
OTHER_BUILD = "install a build of PyTorch that supports this GPU (pytorch.org/get-started)"
REMEDIES = {
    "driver": "Update the NVIDIA driver, or install a build of PyTorch for an older CUDA",
    "out of memory": "Free it of other programs",
    "no kernel image": f"To use it, {OTHER_BUILD}",
    "": f"Check it with `nvidia-smi`, or {OTHER_BUILD}",
}
"""What to do, by the first of these phrases that PyTorch's error holds."""

_assigned: tuple[int, ...] | None = None


def pick_device() -> torch.device:
    """The first GPU that works, or else the CPU."""
    if not (gpus := usable_gpus(_assigned, most=1)):
        return CPU
    # The same seed gives the same weights, and float32 scores are the same as on a CPU.
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.allow_tf32 = False
    torch.cuda.set_device(gpus[0])
    return torch.device("cuda", gpus[0])


@cache
def usable_gpus(among: tuple[int, ...] | None = None, most: int | None = None) -> tuple[int, ...]:
    """The numbers of up to `most` GPUs that pass a trial. One line on stderr explains any other."""
    usable, failed = list[int](), {}
    with warnings.catch_warnings(action="ignore"):  # PyTorch warns at length of what then fails.
        for gpu in _installed_gpus() if among is None else among:
            if len(usable) == most:
                break
            if cause := _failure(torch.device("cuda", gpu), bfloat16=False):
                failed[str(gpu)] = cause
            else:
                usable.append(gpu)
    if failed:
        cause = next(iter(failed.values()))
        remedy = next(remedy for phrase, remedy in REMEDIES.items() if phrase in cause)
        instead = "another GPU" if usable else "the CPU"
        _warn_once(
            f"GPU {', '.join(failed)} cannot be used ({cause}), so {instead} is used. {remedy}."
        )
    return tuple(usable)


@contextmanager
def assigned(gpus: Sequence[int]) -> Iterator[None]:
    """Pick among these GPUs alone for a while; with none, use the CPU."""
    global _assigned
    before, _assigned = _assigned, tuple(gpus)
    try:
        yield
    finally:
        _assigned = before


def uses_bfloat16(device: torch.device, precision: str) -> bool:
    """For "auto", only where the hardware computes it: emulated, it is slower than float32."""
    if precision == "float32" or (precision == "auto" and not _has_bfloat16(device)):
        return False
    if not (cause := _failure(device, bfloat16=True)):
        return True
    failed = f"bfloat16 does not work on the {device_name(device)} ({cause})"
    if precision == "bfloat16":
        raise InputError("bad_params", f"{failed}. Set `precision: auto` in params.yaml.")
    _warn_once(f"{failed}, so float32 is used.")
    return False


def describe(device: torch.device, precision: str) -> dict[str, str]:
    """The `device` and `precision` of training with this param, as they are recorded."""
    used = "bfloat16" if uses_bfloat16(device, precision) else "float32"
    return {"device": device_name(device), "precision": used}


def device_name(device: torch.device) -> str:
    return f"GPU ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "CPU"


@contextmanager
def threads(count: int) -> Iterator[int]:
    """Compute on this many threads for a while. It yields how many there were."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield before
    finally:
        torch.set_num_threads(before)


def place(network: nn.Module, device: torch.device) -> None:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _installed_gpus() -> range:
    # A PyTorch built without CUDA, or a broken driver, counts no GPU. Trying one gives the cause.
    suspected = "CUDA_VISIBLE_DEVICES" not in os.environ and shutil.which("nvidia-smi")
    return range(torch.cuda.device_count() or int(torch.cuda.is_available() or bool(suspected)))


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


@cache
def _failure(device: torch.device, *, bfloat16: bool) -> str | None:
    """The first sentence of the error that a trial on the device ends in, if any."""
    try:
        _forward_and_backward(device, bfloat16)
    except Exception as error:  # PyTorch raises several kinds, AssertionError among them.
        first = (str(error).strip() or type(error).__name__).splitlines()[0].partition(". ")[0]
        return shorten(first, 160).rstrip(".")
    return None


@torch.inference_mode(False)
@torch.enable_grad()
def _forward_and_backward(device: torch.device, bfloat16: bool) -> None:
    """A convolution and a dense layer. It draws no random number, so it moves no seeded result."""
    kernel = torch.ones(8, 8, 3, 3, device=device, requires_grad=True)
    with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
        maps = F.conv2d(kernel.new_ones(2, 8, 8, 8), kernel).relu()
        output = F.linear(maps.mean(dim=(2, 3)), kernel.new_ones(2, 8))
    (gradient,) = torch.autograd.grad(output.float().sum(), kernel)
    if not gradient.isfinite().all():  # Reading the result waits for a GPU, and so for its errors.
        raise ArithmeticError("it computes wrong results")


@cache
def _warn_once(line: str) -> None:
    log.warning(line)
