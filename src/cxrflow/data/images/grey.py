"""The DICOM grey pipeline (PS3.3 C.11), worked out once for each code, not for each pixel."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.pixels import apply_color_lut

from cxrflow.data.images.header import number, text
from cxrflow.data.images.picture import (
    Pixels,
    eight_bits,
    halve,
    look_up,
    luma,
    stretch,
    to_bytes,
)

Values = NDArray[Any]


def _linear(x: Values, centre: float, width: float) -> Values:
    if width <= 1:
        return (x > centre - 0.5).astype(np.float64)
    return stretch(x, centre - width / 2, centre + width / 2 - 1)


# C.11.2.1.2 and C.11.2.1.3, onto 0 to 1. The sigmoid is written as a tanh, which cannot overflow.
WINDOWS: dict[str, Callable[[Values, float, float], Values]] = {
    "LINEAR": _linear,
    "LINEAR_EXACT": lambda x, centre, width: stretch(x, centre - width / 2, centre + width / 2),
    "SIGMOID": lambda x, centre, width: (1 + np.tanh(2 * (x - centre) / width)) / 2,
}


@dataclass(frozen=True)
class Stored:
    """A picture as a file holds it. A code's value is its `bits` bits above the lowest `shift`."""

    codes: Values
    bits: int
    shift: int = 0


@dataclass(frozen=True)
class Lut:
    first: int
    entries: Values

    def __call__(self, x: Values) -> Values:
        index = np.clip(np.rint(x - self.first), 0, len(self.entries) - 1)
        return self.entries[index.astype(np.intp)]

    @property
    def white(self) -> int:
        """The top of the output range. Many files say 16 bits and hold 10, 12, 14 or 15."""
        return (1 << max(int(self.entries.max()).bit_length(), 1)) - 1


def shade(stored: Stored, dataset: Dataset, size: int | None) -> Pixels:
    """Show stored values as the header asks, bone bright and padding black.

    Given the `size` that is wanted in the end, the picture may come back reduced.
    """
    signed = bool(dataset.get("PixelRepresentation"))
    if size and survives_smoothing(dataset):
        stored = _halved(stored, size, signed=signed)
    codes, values = _tabulate(stored, signed=signed)
    if text(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
        colours = apply_color_lut(values[None].astype(np.uint16), dataset)
        return eight_bits(luma(colours)[0][codes])
    padding = _is_padding(values, dataset)
    values = _modality(np.nan_to_num(values), dataset)
    shades = _values_of_interest(values, dataset)
    if shades is None:
        used = values[_occurs(codes, len(values)) & ~padding]
        shades = stretch(values, used.min(), used.max()) if len(used) else np.zeros(len(values))
    return look_up(np.where(padding, 0, to_bytes(_presentation(shades, dataset))), codes)


def window_misses(stored: Stored, dataset: Dataset) -> bool:
    """Whether the window or VOI LUT was made for other values than these, and hides the anatomy.

    It does if it clips three quarters of the picture's middle, or leaves a tenth of the greys.
    """
    down, across = (max(length // 32, 1) for length in stored.codes.shape)
    signed = bool(dataset.get("PixelRepresentation"))
    sample = _stored_values(stored.codes[::down, ::across], stored, signed=signed)
    real = ~_is_padding(sample, dataset)
    # The ends of the stored range tell a LUT whether its first entry is signed.
    lowest = -(2.0 ** (stored.bits - 1)) if signed else 0.0
    values = np.append(np.nan_to_num(sample), [lowest, lowest + 2.0**stored.bits - 1])
    shades = _values_of_interest(_modality(values, dataset), dataset)
    if shades is None or not real.any():
        return False
    shown = to_bytes(shades[:-2]).reshape(sample.shape)
    middle = tuple(slice(length // 4, length - length // 4) for length in sample.shape)
    # A flat surround, as a collimator leaves, is clipped by a good window too.
    judged = (real & (sample > sample[real].min()) & (sample < sample[real].max()))[middle]
    darkest, brightest = shown[real].min(), shown[real].max()
    visible = ((shown > darkest) & (shown < brightest))[middle][judged]
    return bool(brightest - darkest < 255 / 10 or visible.sum() < visible.size / 4)


def survives_smoothing(dataset: Dataset) -> bool:
    """Whether a smoothed copy is shaded as the original is.

    Not so with a palette or padding, which need exact values, or a stretch, which needs extremes.
    """
    return (
        text(dataset, "PhotometricInterpretation").startswith("MONOCHROME")
        and not len(_words(dataset, "PixelPaddingValue"))
        and _values_of_interest(np.zeros(1), dataset) is not None
    )


def _halved(stored: Stored, size: int, *, signed: bool) -> Stored:
    """Codes can be averaged where they are the values: with nothing in their unused bits."""
    if stored.codes.itemsize != 2 or stored.shift:
        return stored
    codes = stored.codes.view(np.int16 if signed else np.uint16)
    limit = 1 << (stored.bits - signed)
    clean = codes.max() < limit and (not signed or codes.min() >= -limit)
    return Stored(halve(codes, size), stored.bits) if clean else stored


def _tabulate(stored: Stored, *, signed: bool) -> tuple[Values, Values]:
    """Each pixel's row in a table, and the value of each row."""
    codes = stored.codes
    if codes.itemsize <= 2:
        rows, values = codes.view(f"u{codes.itemsize}"), np.arange(1 << 8 * codes.itemsize)
    else:
        values, rows = np.unique(codes, return_inverse=True)
    return rows, _stored_values(values, stored, signed=signed)


def _stored_values(codes: Values, stored: Stored, *, signed: bool) -> Values:
    if codes.dtype.kind == "f":
        return codes.astype(np.float64)
    values = (codes.astype(np.int64) >> stored.shift) & ((1 << stored.bits) - 1)
    if signed:
        values -= (values >> (stored.bits - 1)) << stored.bits
    return values


def _occurs(codes: Values, count: int) -> Values:
    if codes.itemsize > 2:
        return np.ones(count, bool)
    return cv2.calcHist([codes], [0], None, [count], [0, count]).ravel() > 0


def _words(dataset: Dataset, keyword: str) -> Values:
    """An attribute's bytes as 16-bit words: files often get US, SS and OW wrong, or do not say."""
    element = dataset.get_item(keyword)
    if not isinstance(element, RawDataElement) or not element.value:
        return np.zeros(0, np.int64)
    order = "<" if element.is_little_endian else ">"
    return np.frombuffer(element.value, f"{order}u2", len(element.value) // 2).astype(np.int64)


def _signed(word: int) -> int:
    return word - (word >> 15 << 16)


def _is_padding(values: Values, dataset: Dataset) -> Values:
    """C.7.5.1.1.2: one stored value, or the range between it and a limit on either side."""
    ends = _words(dataset, "PixelPaddingValue").tolist()[:1]
    if not ends:
        return ~np.isfinite(values)
    ends += _words(dataset, "PixelPaddingRangeLimit").tolist()[:1]
    if dataset.get("PixelRepresentation"):
        ends = [_signed(end) for end in ends]
    return (values >= min(ends)) & (values <= max(ends))


def _lut(dataset: Dataset, keyword: str, *, signed: bool) -> Lut | None:
    """The first table of a LUT sequence (C.11.1.1.1), if there is one."""
    if not (sequence := dataset.get(keyword)):
        return None
    descriptor, entries = _words(sequence[0], "LUTDescriptor"), _words(sequence[0], "LUTData")
    if len(descriptor) != 3 or not len(entries):
        return None
    count, first, bits = descriptor.tolist()
    count = count or 1 << 16
    if bits <= 8 and len(entries) < count:
        entries = entries.astype("<u2").view(np.uint8)
    return Lut(_signed(first) if signed else first, entries[:count].astype(np.float64))


def _modality(values: Values, dataset: Dataset) -> Values:
    if lut := _lut(dataset, "ModalityLUTSequence", signed=values.min() < 0):
        return lut(values)
    slope, intercept = number(dataset, "RescaleSlope"), number(dataset, "RescaleIntercept")
    return values * (slope or 1.0) + (intercept or 0.0)


def _values_of_interest(values: Values, dataset: Dataset) -> Values | None:
    """The first VOI LUT, else the first window, onto 0 to 1. None if neither is usable."""
    if lut := _lut(dataset, "VOILUTSequence", signed=values.min() < 0):
        return lut(values) / lut.white
    with suppress(ValueError):
        centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
        if centre is not None and width is not None and width > 0:
            window = WINDOWS.get(text(dataset, "VOILUTFunction").upper(), _linear)
            return window(values, centre, width)
    return None


def _presentation(shades: Values, dataset: Dataset) -> Values:
    """MONOCHROME1, the shape INVERSE and a falling presentation LUT all name the one inversion."""
    invert = (
        text(dataset, "PhotometricInterpretation") == "MONOCHROME1"
        or text(dataset, "PresentationLUTShape") == "INVERSE"
    )
    if lut := _lut(dataset, "PresentationLUTSequence", signed=False):
        shades = lut(lut.first + shades * (len(lut.entries) - 1)) / lut.white
        invert = invert and lut.entries[0] <= lut.entries[-1]
    return 1 - shades if invert else shades
