"""JPEG, JPEG-LS and JPEG 2000 codestreams. Each states its size, which is read before any pixel."""

import io
import re
import struct
from dataclasses import dataclass
from typing import Any

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxrflow.data.images.picture import check_pixels, damaged

START_OF_IMAGE, END_OF_IMAGE, START_OF_2000 = b"\xff\xd8", b"\xff\xd9", b"\xff\x4f\xff\x51"
LOSSLESS_FRAME, LS_FRAME, CODING_STYLE = 0xC3, 0xF7, 0x52
FRAMES = {0xC0, 0xC1, 0xC2, LOSSLESS_FRAME, 0xC9, 0xCA, LS_FRAME}
# The segments from which libjpeg learns the colour space. It ignores a short Adobe segment.
COLOUR_MARKER = re.compile(rb"JFIF\x00|\x00\x0eAdobe")
MARKER = re.compile(rb"\xff[^\x00\xff]")


@dataclass(frozen=True)
class Codestream:
    data: bytes
    width: int
    height: int
    bits: int
    marker: int
    """The kind of frame, or CODING_STYLE for JPEG 2000."""
    signed: bool = False
    levels: int = 0
    """How many halvings of the picture can be decoded on their own."""

    @property
    def plain(self) -> bool:
        """Whether this is the 8-bit lossy JPEG that every library reads."""
        return self.bits == 8 and self.marker not in (LOSSLESS_FRAME, LS_FRAME, CODING_STYLE)


def open_codestream(data: bytes) -> Codestream:
    """Go by the content: a transfer syntax can name the wrong member of the family."""
    stream = _open_jpeg(data) if data.startswith(START_OF_IMAGE) else _open_2000(data)
    check_pixels(stream.width, stream.height)
    return stream


def _find_segment(data: bytes, markers: set[int]) -> int:
    """Step from segment to segment, over any stray bytes between them, as libjpeg does."""
    at = 2
    while found := MARKER.search(data, at):
        at = found.end()
        if data[at - 1] in markers:
            return found.start()
        at += int.from_bytes(data[at : at + 2])
    raise damaged("it ends inside its JPEG header")


def _open_jpeg(data: bytes) -> Codestream:
    at = _find_segment(data, FRAMES)
    # libjpeg would paint the missing rows grey and carry on.
    if data.rfind(END_OF_IMAGE) < at:
        raise damaged("its compressed pixels end early")
    bits, height, width = struct.unpack_from(">BHH", data, at + 4)
    return Codestream(data, width, height, bits, data[at + 1])


def _open_2000(data: bytes) -> Codestream:
    """T.800 A.5.1 and A.6.1. Some writers wrap the codestream in a JP2 file."""
    data = data[data.index(START_OF_2000) :]
    right, bottom, left, top, across, down, _, _, parts, depth = struct.unpack_from(
        ">8IHB", data, 8
    )
    # OpenJPEG sets memory aside for every part of every tile that the header claims.
    if parts > 4 or -(-right // across) * -(-bottom // down) > 10_000:
        raise damaged("its JPEG 2000 header is broken")
    levels = data[_find_segment(data, {CODING_STYLE}) + 9] if (parts, left, top) == (1, 0, 0) else 0
    bits, signed = (depth & 0x7F) + 1, depth > 0x7F
    return Codestream(data, right - left, bottom - top, bits, CODING_STYLE, signed, levels)


def decode_codestream(stream: Codestream, halvings: int = 0, *, rgb: bool = False) -> NDArray[Any]:
    """The samples, at `halvings` below full resolution where the stream allows.

    A lossy JPEG's colour comes as RGB. `rgb` says that it is stored so, should it not say itself.
    """
    if stream.marker == LS_FRAME:
        samples = imagecodecs.jpegls_decode(stream.data)
        planar = samples.shape[:2] != (stream.height, stream.width)
        return np.moveaxis(samples, 0, 2) if planar else samples
    if stream.marker != CODING_STYLE:
        space = "RGB" if rgb and not COLOUR_MARKER.search(stream.data, 0, 64) else None
        return imagecodecs.jpeg8_decode(stream.data, colorspace=space, outcolorspace=space)
    if (halvings := min(halvings, stream.levels)) and stream.bits <= 16:
        return _decode_reduced(stream, halvings)
    return imagecodecs.jpeg2k_decode(stream.data)


def _decode_reduced(stream: Codestream, halvings: int) -> NDArray[Any]:
    image = Image.open(io.BytesIO(stream.data), formats=["JPEG2000"])
    image.reduce = halvings  # type: ignore[method-assign, assignment]
    # Pillow rounds the reduced size where OpenJPEG takes the ceiling, and then fails to decode.
    step = 1 << halvings
    image._size = (-(-stream.width // step) * step, -(-stream.height // step) * step)
    image.load()
    # Sample k lies on the original's pixel k * step, not at the centre of the pixels it stands for.
    # Resampling puts each pixel where a reduction of the whole picture would.
    samples: NDArray[Any] = np.asarray(image)
    across, down = stream.width / image.size[0] / step, stream.height / image.size[1] / step
    places = np.array([[across, 0, (across - 1 / step) / 2], [0, down, (down - 1 / step) / 2]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    samples = cv2.warpAffine(samples, places, image.size, None, flags, cv2.BORDER_REPLICATE)
    # Pillow makes signed samples unsigned, and moves them to the top of their word.
    samples = np.right_shift(samples, 8 * samples.itemsize - stream.bits)
    return (
        (samples - (1 << stream.bits - 1)).view(f"i{samples.itemsize}")
        if stream.signed
        else samples
    )
