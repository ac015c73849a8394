"""A DICOM file: its encoding (PS3.5, PS3.10), whether it is a radiograph, and its stored values."""

import io
import zlib
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import encapsulate, generate_fragments
from pydicom.filereader import read_dataset
from pydicom.pixels import get_decoder

from cxrflow.data.images.grey import Stored, shade, survives_smoothing, window_misses
from cxrflow.data.images.header import number, read_header, text
from cxrflow.data.images.jpeg import decode_codestream, open_codestream
from cxrflow.data.images.picture import (
    MAX_BYTES,
    Radiograph,
    check_pixels,
    damaged,
    eight_bits,
    halvings,
    luma,
    several_frames,
    too_large,
)
from cxrflow.errors import InputError

PIXEL_DATA, FLOAT_DATA, DOUBLE_DATA = 0x7FE00010, 0x7FE00008, 0x7FE00009
UNDEFINED_LENGTH = 0xFFFFFFFF
# Scanned films and converted pictures are filed as OT or SC; DR and XR are common local terms.
RADIOGRAPHY = {"CR", "DX", "RG", "DR", "XR", "OT", "SC", ""}
RADIOGRAPH_CLASSES = ("Computed Radiography", "Digital X-Ray", "Secondary Capture")
CODESTREAMS = {
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}
LOSSY = {
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLSNearLossless,
    uid.JPEG2000,
    uid.HTJ2K,
}


@dataclass(frozen=True)
class PixelData:
    rest: memoryview
    """The file from the first byte of the pixels on. They are never copied out of it."""
    tag: int
    length: int
    words: bool


def is_dicom(data: bytes) -> bool:
    """By its prefix or, without one, by a first element of group 2 or 8 that fits in the file."""
    if b"DICM" in (data[128:132], data[:4]):
        return True
    if len(data) < 8 or data[:2] not in (b"\x02\0", b"\x08\0", b"\0\x08"):
        return False
    explicit = data[4:6].isalpha() and data[4:6].isupper()
    return explicit or int.from_bytes(data[4:8], "little") < 256


def read_dicom(data: bytes, size: int | None) -> Radiograph:
    dataset, syntax, held = _parse(data)
    held = _require_radiograph(dataset, held)
    width, height = int(dataset.Columns), int(dataset.Rows)
    check_pixels(width, height)
    colour = dataset.get("SamplesPerPixel") or 1
    if colour not in (1, 3, 4):
        raise damaged(f"its header claims {colour} samples for each pixel")
    stored = _stored(held, dataset, syntax, size)
    grey = stored.codes.ndim == 2
    if grey and window_misses(stored, dataset):
        for keyword in ("VOILUTSequence", "WindowWidth"):
            # The window is tried after a VOI LUT that misses; the stretch comes last.
            if window_misses(stored, dataset):
                dataset.pop(keyword, None)
        if stored.codes.shape != (height, width):
            stored = _stored(held, dataset, syntax, None)
    pixels = shade(stored, dataset, size) if grey else eight_bits(luma(stored.codes))
    return Radiograph(pixels, width, height, read_header(dataset))


def _stored(held: PixelData, dataset: Dataset, syntax: uid.UID, size: int | None) -> Stored:
    if held.length != UNDEFINED_LENGTH:
        return _native(held, dataset, syntax)
    if syntax == uid.RLELossless:
        return _unpack(encapsulate([_frame(held)]), held, dataset, syntax)
    if syntax in CODESTREAMS or not syntax:
        return _compressed(_frame(held), dataset, syntax, size)
    raise InputError(
        "unknown_format",
        f"its transfer syntax, {syntax.name[:64]!r}, cannot be read. Export it uncompressed.",
    )


def _parse(data: bytes) -> tuple[Dataset, uid.UID, PixelData | None]:
    file = io.BytesIO(data)
    file.seek(132 if data[128:132] == b"DICM" else 4 if data[:4] == b"DICM" else 0)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag >> 16 != 2)
    syntax = uid.UID(text(meta, "TransferSyntaxUID"))
    if not syntax and data[file.tell() :][:2] == b"\0\x08":
        syntax = uid.ExplicitVRBigEndian
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(), MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise too_large("it inflates past the limit")
        file = io.BytesIO(data)
    held = None

    def at_pixels(tag: int, vr: str | None, length: int) -> bool:
        nonlocal held
        if tag in (PIXEL_DATA, FLOAT_DATA, DOUBLE_DATA):
            held = PixelData(memoryview(data)[file.tell() :], tag, length, vr == "OW")
        elif len(data) - file.tell() < length != UNDEFINED_LENGTH:
            raise damaged("it ends inside its DICOM header")
        return held is not None

    # pydicom sees for itself whether the VRs are implicit or explicit.
    implicit, little = syntax == uid.ImplicitVRLittleEndian, syntax != uid.ExplicitVRBigEndian
    dataset = read_dataset(file, implicit, little, stop_when=at_pixels)
    if "SOPClassUID" not in dataset:
        dataset.SOPClassUID = text(meta, "MediaStorageSOPClassUID")
    return dataset, syntax, held


def _require_radiograph(dataset: Dataset, held: PixelData | None) -> PixelData:
    kind = uid.UID(text(dataset, "SOPClassUID"))
    known = kind.type == "SOP Class"
    if held is None:
        if "Rows" in dataset or "Image Storage" in kind.name or not kind:
            raise damaged("it ends before its pixels begin")
        what = kind.name if known else "private DICOM"
        raise InputError("not_an_image", f"it is a {what} file, with no picture. Leave it out.")
    modality = text(dataset, "Modality").upper()
    other_class = known and not any(name in kind.name for name in RADIOGRAPH_CLASSES)
    if modality not in RADIOGRAPHY or (other_class and modality in ("", "OT", "SC")):
        what = kind.name if modality in RADIOGRAPHY else f"modality {modality[:16]!r}"
        raise InputError("not_a_radiograph", f"it is a picture of {what}. Leave it out.")
    if (frames := number(dataset, "NumberOfFrames") or 1) > 1:
        raise several_frames(frames)
    return held


def _native(held: PixelData, dataset: Dataset, syntax: uid.UID) -> Stored:
    paired = text(dataset, "PhotometricInterpretation") == "YBR_FULL_422"
    samples = 2 if paired else dataset.get("SamplesPerPixel") or 1
    length = dataset.Rows * dataset.Columns * samples * (dataset.BitsAllocated // 8)
    data = held.rest[: held.length]
    if len(data) < length:
        raise damaged(f"it holds {len(data)} of the {length} bytes of its pixels")
    if len(data) >= 2 * length > 2:
        raise damaged("it holds at least twice the pixels that its header says")
    big_endian = syntax == uid.ExplicitVRBigEndian
    return _unpack(data, held, dataset, syntax if big_endian else uid.ExplicitVRLittleEndian)


def _unpack(data: bytes | memoryview, held: PixelData, dataset: Dataset, syntax: uid.UID) -> Stored:
    """Have pydicom undo RLE, byte order, planes and chroma subsampling, and no more."""
    allocated = dataset.BitsAllocated
    paired = (
        text(dataset, "PhotometricInterpretation") == "YBR_FULL_422" and not syntax.is_compressed
    )
    options: dict[str, Any] = {
        "view_only": True,
        "correct_unused_bits": False,
        "rows": dataset.Rows,
        "columns": dataset.Columns,
        "number_of_frames": 1,
        "samples_per_pixel": 3 if paired else dataset.get("SamplesPerPixel") or 1,
        "planar_configuration": int(not paired and dataset.get("PlanarConfiguration") == 1),
        "photometric_interpretation": "YBR_FULL_422" if paired else "MONOCHROME2",
        "bits_allocated": allocated,
        "bits_stored": allocated,
        "pixel_representation": 0,
        "pixel_keyword": keyword_for_tag(held.tag),
        "pixel_vr": "OW" if held.words else "OB",
    }
    codes, _ = get_decoder(syntax).as_array(data, index=0, validate=False, raw=True, **options)
    codes = codes.astype(codes.dtype.newbyteorder("="), copy=False)
    bits = min(dataset.get("BitsStored") or allocated, allocated)
    shift = (dataset.get("HighBit") or 0) + 1 - bits
    codes = codes if codes.ndim == 2 else _rgb(codes, dataset)
    return Stored(codes, bits, shift if 0 < shift <= allocated - bits else 0)


def _rgb(samples: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """Of luma and chroma only the luma matters here, so it stands for all three colours."""
    if text(dataset, "PhotometricInterpretation").startswith("YBR_FULL"):
        return samples[..., :1].repeat(3, axis=2)
    return samples


def _frame(held: PixelData) -> bytes:
    """The one frame: every fragment after the offset table (PS3.5 A.4)."""
    _, *fragments = generate_fragments(io.BytesIO(held.rest))
    return b"".join(fragments)


def _compressed(frame: bytes, dataset: Dataset, syntax: uid.UID, size: int | None) -> Stored:
    stream = open_codestream(frame)
    if (stream.width, stream.height) != (dataset.Columns, dataset.Rows):
        raise damaged("its header and its compressed pixels disagree on its size")
    bits = min(dataset.get("BitsStored") or stream.bits, stream.bits)
    signed = bool(dataset.get("PixelRepresentation"))
    # Smoothing would mix unused bits, or the two sides of a wrongly declared sign, into the values.
    if (bits, signed) != (stream.bits, stream.signed) or not survives_smoothing(dataset):
        size = None
    rgb = text(dataset, "PhotometricInterpretation") == "RGB"
    codes = decode_codestream(stream, halvings(stream.width, stream.height, size), rgb=rgb)
    if codes.ndim == 3:
        return Stored(codes if stream.plain else _rgb(codes, dataset), bits)
    if syntax in LOSSY and signed == stream.signed:
        # Ringing can pass the ends of the stored range, and must not wrap round to the other end.
        low = -(1 << bits - 1) if signed else 0
        codes = codes.clip(low, low + (1 << bits) - 1)
    return Stored(codes, bits)
