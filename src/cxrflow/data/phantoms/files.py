"""DICOM and PNG files, written by hand: a library's bytes change with its version and zlib's."""

import struct
import zlib

import numpy as np
from numpy.typing import NDArray
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag

Attributes = dict[str, str | int | bytes]
IMPLEMENTATION = "2.25.184467093318102745921650247761209"


def dicom_bytes(attributes: Attributes) -> bytes:
    """A PS3.10 file in explicit VR little endian."""
    meta = _elements(
        {
            "FileMetaInformationVersion": b"\0\1",
            "MediaStorageSOPClassUID": attributes["SOPClassUID"],
            "MediaStorageSOPInstanceUID": attributes["SOPInstanceUID"],
            "TransferSyntaxUID": "1.2.840.10008.1.2.1",
            "ImplementationClassUID": IMPLEMENTATION,
        }
    )
    length = _elements({"FileMetaInformationGroupLength": len(meta)})
    return bytes(128) + b"DICM" + length + meta + _elements(attributes)


def _elements(attributes: Attributes) -> bytes:
    parts = []
    for tag, value in sorted((Tag(keyword), value) for keyword, value in attributes.items()):
        vr = dictionary_VR(tag)[-2:]  # Of pixel data's "OB or OW", the last.
        if isinstance(value, bytes):
            data = value
        elif vr in ("US", "UL"):
            data = int(value).to_bytes(2 if vr == "US" else 4, "little")
        else:
            data = str(value).encode("ascii")
            data += (b"\0" if vr == "UI" else b" ") * (len(data) % 2)
        layout = "<HH2s2xI" if vr in ("OB", "OW") else "<HH2sH"
        parts += [struct.pack(layout, tag.group, tag.element, vr.encode(), len(data)), data]
    return b"".join(parts)


def mask_bytes(mask: NDArray[np.bool_]) -> bytes:
    """A black and white PNG. Each row is one stored deflate block (RFC 1951, 3.2.4)."""
    rows = [b"\0" + row.tobytes() for row in np.packbits(mask, axis=1)]
    start = struct.pack("<BHH", 0, len(rows[0]), len(rows[0]) ^ 0xFFFF)
    blocks = b"".join(start + row for row in rows) + b"\1\0\0\xff\xff"
    chunks = [
        b"IHDR" + struct.pack(">IIB4x", mask.shape[1], mask.shape[0], 1),
        b"IDAT\x78\x01" + blocks + zlib.adler32(b"".join(rows)).to_bytes(4),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
