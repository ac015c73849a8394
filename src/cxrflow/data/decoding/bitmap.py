"""PNG, JPEG, TIFF and the other picture files, which hold shades ready for display."""

import io
import re

import numpy as np
from PIL import Image, ImageOps

from cxrflow.data.decoding.picture import Radiograph, check_pixels, eight_bits
from cxrflow.data.header import blank_header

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


def bitmap_format(data: bytes) -> str | None:
    return next((name for name, sign in SIGNATURES.items() if re.match(sign, data, re.S)), None)


def read_bitmap(data: bytes, file_format: str, size: int | None) -> Radiograph:
    image = Image.open(io.BytesIO(data), formats=[file_format])
    check_pixels(*image.size)
    image = ImageOps.exif_transpose(image)
    deep = image.mode.startswith(("I", "F"))
    pixels = eight_bits(np.asarray(image if deep else image.convert("L")))
    return Radiograph(pixels, *image.size, blank_header(file_format))
