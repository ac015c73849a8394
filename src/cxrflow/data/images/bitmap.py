"""PNG, JPEG, TIFF and the other picture files, which hold shades ready for display."""

import io
import re
import struct
import warnings
from contextlib import suppress
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence

from cxrflow.data.images.header import blank_header
from cxrflow.data.images.jpeg import decode_codestream, open_codestream
from cxrflow.data.images.picture import (
    BAND,
    Pixels,
    Radiograph,
    check_pixels,
    eight_bits,
    luma,
    several_frames,
    too_large,
)

# By Pillow's name for the format. No other of its plugins is ever tried.
SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "JPEG2000": rb"\xff\x4f\xff\x51|\x00\x00\x00\x0cjP  ",
    "BMP": rb"BM.{4}\x00{4}",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF.{4}WEBP",
}
PNG_BIT_DEPTH = 24
PAGED_FORMATS = ("TIFF", "GIF")
# What sets a picture of each EXIF orientation upright.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def bitmap_format(data: bytes) -> str | None:
    return next((name for name, sign in SIGNATURES.items() if re.match(sign, data, re.S)), None)


def read_bitmap(data: bytes, file_format: str, size: int | None) -> Radiograph:
    header = blank_header(file_format)
    if file_format == "JPEG" and not (stream := open_codestream(data)).plain:
        return Radiograph(_grey(decode_codestream(stream)), stream.width, stream.height, header)
    image = _open(data, file_format)
    if file_format in PAGED_FORMATS and (pages := _count_pages(data, file_format)) > 1:
        raise several_frames(pages)
    width, height = image.size
    if size:
        # A JPEG can be decoded at a half, a quarter or an eighth of its size. Twice the size that
        # is wanted keeps the rounding of its last row and column under half a pixel.
        image.draft(None, (2 * size, 2 * size))
    pixels = _shades(image, data)
    orientation = _orientation(image)
    if orientation in TURNS:
        pixels = np.asarray(Image.fromarray(pixels).transpose(TURNS[orientation]))
    # Pillow gives a TIFF's upright size, and drops the tag if it has turned the pixels too.
    if orientation in (5, 6, 7, 8) and file_format != "TIFF":
        width, height = height, width
    return Radiograph(pixels, width, height, header)


def _open(data: bytes, file_format: str) -> Image.Image:
    with warnings.catch_warnings():
        if file_format == "TIFF":
            # Its tags often come last. Pillow only warns if they are cut off, and takes defaults.
            warnings.filterwarnings("error", "(Possibly )?corrupt EXIF data|Truncated")
        try:
            image = Image.open(io.BytesIO(data), formats=[file_format])
        except Image.DecompressionBombError:
            raise too_large("its header claims too many pixels") from None
    check_pixels(*image.size)
    return image


def _count_pages(data: bytes, file_format: str) -> int:
    """A later page that is marked as a preview or a mask, or is half the size, does not count."""
    image, pages = _open(data, file_format), 0
    half = (max(image.size) + 1) // 2
    # Some writers leave a pointer to a page that is not there.
    with suppress(OSError, SyntaxError, TypeError, ValueError):
        for page in ImageSequence.Iterator(image):
            kind = getattr(page, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0)
            pages += not pages or (not kind & 0b101 and max(page.size) > half)
    return pages


def _deep_samples(image: Image.Image) -> NDArray[Any]:
    """`np.asarray(image)` by bands, which spares a second copy of the picture."""
    image.load()
    width, height = image.size
    samples = np.empty((height, width), np.asarray(image.crop((0, 0, 1, 1))).dtype)
    for top in range(0, height, 4 * BAND):
        samples[top : top + 4 * BAND] = image.crop((0, top, width, min(top + 4 * BAND, height)))
    return samples


def _shades(image: Image.Image, data: bytes) -> Pixels:
    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith(("I", "F")):
        pixels = _grey(_deep_samples(image))
        # Pillow obeys a TIFF's WhiteIsZero up to 8 bits only.
        return 255 - pixels if tags.get(ExifTags.Base.PhotometricInterpretation) == 0 else pixels
    # Pillow keeps only the high byte of 16-bit colour, which is black in an under-filled picture.
    if image.format == "PNG" and data[PNG_BIT_DEPTH] == 16:
        return _grey(imagecodecs.png_decode(data))
    if image.mode.startswith("RGB") and 16 in tags.get(ExifTags.Base.BitsPerSample, ()):
        samples = imagecodecs.tiff_decode(data)
        planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2
        return _grey(np.moveaxis(samples, 0, 2) if planar else samples)
    if image.has_transparency_data:
        return _grey(np.asarray(image.convert("RGBA")))
    return np.asarray(image.convert("L"))


def _grey(samples: NDArray[Any]) -> Pixels:
    """Grey or RGB, with or without alpha. What is transparent is black, as around a film."""
    samples = np.atleast_3d(samples).astype(samples.dtype.newbyteorder("="), copy=False)
    pixels = eight_bits(luma(samples) if samples.shape[2] >= 3 else samples[..., 0])
    # An alpha of zero throughout is an unused fourth channel.
    if samples.shape[2] in (2, 4) and (opaque := int(samples[..., -1].max())):
        return np.rint(pixels * (samples[..., -1] / np.float32(opaque))).astype(np.uint8)
    return pixels


def _orientation(image: Image.Image) -> Any:
    """Broken EXIF costs no radiograph."""
    with suppress(SyntaxError, ValueError, struct.error):
        return image.getexif().get(ExifTags.Base.Orientation)
    return None
