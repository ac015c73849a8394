"""The good files of test_radiograph.py, with their DICOM attributes or their bytes spoilt."""

import runpy
import struct
from pathlib import Path

import numpy as np
from mutations import WORDS, few, spoil_bytes
from pydicom.datadict import dictionary_VR, tag_for_keyword

from cxrflow.data.radiograph import decode

TESTS = runpy.run_path(str(Path(__file__).parents[1] / "data" / "test_radiograph.py"))
GOOD = list(TESTS["FILES"].values())
KEYWORDS = (
    *("Rows", "Columns", "SamplesPerPixel", "PlanarConfiguration", "NumberOfFrames", "Modality"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation", "PhotometricInterpretation"),
    *("RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth", "VOILUTFunction"),
    *("PixelPaddingValue", "PixelPaddingRangeLimit", "PresentationLUTShape", "VOILUTSequence"),
    *("RedPaletteColorLookupTableDescriptor", "PatientAge", "StudyDate", "KVP", "SOPClassUID"),
)
NUMBERS = (0, 1, 2, 3, 4, 7, 8, 12, 16, 17, 24, 32, 64, 128, 255, 9999, 32767, 32768, 65535)
TERMS = ("MONOCHROME1", "RGB", "YBR_FULL_422", "PALETTE COLOR", "SIGMOID", "INVERSE", "1\\2", "0.5")


def element(random):
    """One attribute in explicit VR, now and then the wrong one."""
    tag = tag_for_keyword(random.choice(KEYWORDS))
    kind = dictionary_VR(tag)[:2] if random.random() < 0.9 else random.choice(("US", "DS", "FL"))
    if kind in ("US", "SQ", "FL"):
        kind = kind.replace("SQ", "US")
        value = np.array(random.choices(NUMBERS, k=random.choice((0, 1, 1, 1, 3))), "<u2").tobytes()
    else:
        value = random.choice(random.choice((WORDS, TERMS))).encode(errors="replace")[:400]
    return struct.pack("<HH2sH", tag >> 16, tag & 0xFFFF, kind.encode(), len(value)) + value


def case(random, folder):
    data = random.choice(GOOD)
    at = data.find(b"\xe0\x7f\x10\0O")
    if at > 0 and random.random() < 0.6:
        # Of two attributes with one tag, pydicom keeps the later.
        data = data[:at] + b"".join(element(random) for _ in few(random)) + data[at:]
    elif at > 0 and random.random() < 0.6:
        data = data[:at] + spoil_bytes(random, data[at:], random.choice((160, None)))
    else:
        data = spoil_bytes(random, data, random.choice((64, 600, None)))
    (folder / "picture").write_bytes(data)
    size = random.choice((4, 32, 64))

    def read():
        found = decode(folder / "picture", size)
        assert (found.pixels.shape, found.pixels.dtype) == ((size, size), np.uint8)
        assert min(found.width, found.height) > 0

    return read
