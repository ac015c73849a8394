"""Each file here is REFERENCE put backward through the standard's formulas, or a known case."""

import csv
import io
import struct
import tracemalloc
import zlib

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pydicom import Dataset, uid
from pydicom.data import get_testdata_file
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut, convert_color_space

from cxrflow.data.radiograph import decode, read_radiograph
from cxrflow.errors import InputError

ROWS, COLUMNS = np.indices((48, 40))
REFERENCE = np.rint(255 * (ROWS * 3 + COLUMNS) / (47 * 3 + 39)).astype(np.uint8)
DEEP = REFERENCE.astype(np.uint16) * 16
WINDOW = {"WindowCenter": 2040.5, "WindowWidth": 4081}
COLOUR = np.dstack([REFERENCE, REFERENCE[::-1], REFERENCE[:, ::-1]])
COLOUR_LUMA = COLOUR @ [0.299, 0.587, 0.114]
EIGHT = {"BitsStored": 8, "HighBit": 7}


def dicom(values=DEEP, *, syntax=uid.ExplicitVRLittleEndian, stream=None, extra=(), **attributes):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    defaults = {
        "SOPClassUID": uid.ComputedRadiographyImageStorage,
        "SOPInstanceUID": "2.25.1",
        "Modality": "CR",
        "Rows": values.shape[0],
        "Columns": values.shape[1],
        "SamplesPerPixel": 3 if values.ndim == 3 else 1,
        "PhotometricInterpretation": "RGB" if values.ndim == 3 else "MONOCHROME2",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8 * values.itemsize,
        "BitsStored": min(12, 8 * values.itemsize),
        "HighBit": min(11, 8 * values.itemsize - 1),
        "PixelRepresentation": int(values.dtype.kind == "i"),
    }
    pixels = encapsulate([stream], 3) if stream else values.tobytes()
    dataset.add_new("PixelData", "OB" if stream or values.itemsize == 1 else "OW", pixels)
    dataset.update(defaults | attributes)
    for element in extra:
        dataset.add_new(*element)
    if syntax == uid.RLELossless:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.compress(syntax, encoding_plugin="pydicom")
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def bare(data):
    """The same data set with no preamble and no file meta group."""
    return data[144 + struct.unpack_from("<I", data, 140)[0] :]


def lut(entries, first=0, bits=16, dtype="<u2"):
    item = Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 65536, first, bits])
    item.add_new("LUTData", "OW", np.rint(entries).astype(dtype).tobytes())
    return [item]


def saved(image, file_format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, file_format, **options
    )
    return file.getvalue()


def j2k(values, bits=12, **options):
    return imagecodecs.jpeg2k_encode(values, bitspersample=bits, **{"codecformat": "j2k"} | options)


def jpeg(values, **options):
    return bytes(imagecodecs.jpeg8_encode(values, 98, **options))


def packed(syntax, stream, values=DEEP, **attributes):
    return dicom(values, syntax=syntax, stream=bytes(stream), **WINDOW | attributes)


def paired(rgb):
    y, blue, red = np.moveaxis(convert_color_space(rgb, "RGB", "YBR_FULL"), 2, 0)
    return np.dstack([y[:, ::2], y[:, 1::2], blue[:, ::2], red[:, ::2]]).tobytes()


def palette():
    order = np.random.default_rng(0).permutation(256)
    table = (np.argsort(order) * 257).astype("<u2").tobytes()
    extra = []
    for colour in ("Red", "Green", "Blue"):
        extra.append((f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16]))
        extra.append((f"{colour}PaletteColorLookupTableData", "OW", table))
    indices = order[REFERENCE].astype(np.uint8)
    return dicom(indices, PhotometricInterpretation="PALETTE COLOR", extra=extra)


SIGNED = DEEP.astype(np.int16) - 2040
RAMP = np.arange(4081) / 4080
YBR = convert_color_space(COLOUR, "RGB", "YBR_FULL")
OPAQUE = np.full_like(DEEP, 65535)
BIG = dicom(DEEP.astype(">u2"), syntax=uid.ExplicitVRBigEndian, **WINDOW)
GREY_FILES = {
    "big endian": BIG,
    "big endian, bare": bare(BIG),
    "big endian VOI LUT": dicom(
        DEEP.astype(">u2"),
        syntax=uid.ExplicitVRBigEndian,
        VOILUTSequence=lut(RAMP * 65535, dtype=">u2"),
    ),
    "explicit, bare": bare(dicom()),
    "meta group, no preamble": dicom()[132:],
    "prefix, no preamble": dicom()[128:],
    "TIFF header in the preamble": b"II*\0" + dicom()[4:],
    "says implicit, is explicit": dicom().replace(b"10008.1.2.1\0", b"10008.1.2\0\0\0"),
    "deflated": dicom(syntax=uid.DeflatedExplicitVRLittleEndian),
    "spare bytes after the pixels": dicom(PixelData=DEEP.tobytes() + b"\xff" * 512),
    "high bit 15": dicom(DEEP << 4 | 9, HighBit=15, **WINDOW),
    "signed, junk above": dicom(SIGNED & 0xFFF | 0x5000),
    "32 bits": dicom(DEEP.astype(np.uint32) << 10, BitsStored=32, HighBit=31),
    "8 bits, narrow": dicom(REFERENCE // 2 + 20),
    "negative slope": dicom(4080 - DEEP, RescaleSlope=-1, RescaleIntercept=4080, **WINDOW),
    "MONOCHROME1, no window": dicom(4090 - DEEP, PhotometricInterpretation="MONOCHROME1"),
    "INVERSE alone": dicom(4080 - DEEP, PresentationLUTShape="INVERSE", **WINDOW),
    "window of no width": dicom(DEEP // 2, WindowCenter=0, WindowWidth=0),
    "blank window": dicom(DEEP // 2, WindowCenter=None, WindowWidth=None),
    "decimal comma": dicom(**WINDOW).replace(b"2040.5", b"2040,5"),
    "modality LUT": dicom(4080 - DEEP, ModalityLUTSequence=lut(4080 * RAMP[::-1]), **WINDOW),
    "VOI LUT from below zero": dicom(SIGNED, VOILUTSequence=lut(RAMP * 65535, -2040)),
    "VOI LUT from below zero, implicit": dicom(
        SIGNED, syntax=uid.ImplicitVRLittleEndian, VOILUTSequence=lut(RAMP * 65535, -2040)
    ),
    "VOI LUT of 65536": dicom(VOILUTSequence=lut(np.minimum(np.arange(65536) * 16, 65535))),
    "VOI LUT of bytes": dicom(VOILUTSequence=lut(RAMP[1:] * 255, bits=8, dtype="u1")),
    "VOI LUT of 12 bits called 16": dicom(VOILUTSequence=lut(RAMP * 4095)),
    "VOI LUT of 15 bits called 16": dicom(VOILUTSequence=lut(RAMP * 32767)),
    "VOI LUT of 7 bits called 8": dicom(VOILUTSequence=lut(RAMP * 127, bits=8)),
    "presentation LUT of 15 bits": dicom(PresentationLUTSequence=lut(RAMP * 32767)),
    "window below the pixels": dicom(DEEP + 9000, BitsStored=16, HighBit=15, **WINDOW),
    "window above the pixels": dicom(RescaleIntercept=-9000, **WINDOW),
    "window for 8 bits": dicom(WindowCenter=128, WindowWidth=256),
    "window for 16 bits": dicom(WindowCenter=32768, WindowWidth=65536),
    "sigmoid that misses": dicom(WindowCenter=-900, WindowWidth=400, VOILUTFunction="SIGMOID"),
    "VOI LUT that misses": dicom(VOILUTSequence=lut(RAMP * 65535, 5000)),
    "window that misses, JPEG 2000": packed(uid.JPEG2000Lossless, j2k(DEEP), WindowCenter=9000),
    "TIFF with a preview": saved(
        REFERENCE, "TIFF", save_all=True, append_images=[Image.new("L", (10, 12))]
    ),
    "VOI LUT before window": dicom(VOILUTSequence=lut(RAMP * 65535), WindowCenter=9, WindowWidth=9),
    "falling presentation LUT": dicom(
        4080 - DEEP,
        PhotometricInterpretation="MONOCHROME1",
        PresentationLUTSequence=lut(4095 * RAMP[::-1], bits=12),
    ),
    "palette": palette(),
    "RLE": dicom(SIGNED, syntax=uid.RLELossless),
    "JPEG baseline": dicom(REFERENCE, syntax=uid.JPEGBaseline8Bit, stream=jpeg(REFERENCE)),
    "JPEG 12 bits": packed(uid.JPEGExtended12Bit, jpeg(DEEP, bitspersample=12)),
    "JPEG lossless, predictor 6": packed(
        uid.JPEGLossless, jpeg(DEEP, lossless=True, predictor=6, bitspersample=12)
    ),
    "JPEG lossless, signed": packed(
        uid.JPEGLosslessSV1,
        jpeg(SIGNED.view(np.uint16), lossless=True, bitspersample=16),
        SIGNED,
        WindowCenter=0,
    ),
    "JPEG-LS, near lossless": packed(uid.JPEGLSNearLossless, imagecodecs.jpegls_encode(DEEP, 3)),
    "JPEG 2000": packed(uid.JPEG2000Lossless, j2k(DEEP)),
    "JPEG 2000, signed": packed(uid.JPEG2000Lossless, j2k(SIGNED), SIGNED, WindowCenter=0),
    "JPEG 2000, sign only in the header": packed(
        uid.JPEG2000Lossless, j2k(SIGNED.view(np.uint16) & 0xFFF), SIGNED, WindowCenter=0
    ),
    "JPEG 2000 in a JP2 file": packed(uid.JPEG2000Lossless, j2k(DEEP, codecformat="jp2")),
    "JPEG 2000 that overshoots": packed(uid.JPEG2000, j2k(DEEP + 17, bits=16)),
    "HTJ2K": packed(uid.HTJ2KLossless, imagecodecs.htj2k_encode(DEEP, reversible=True)),
    "PNG, 16 bits with alpha": imagecodecs.png_encode(np.dstack([DEEP, OPAQUE])),
    "PNG, 16-bit RGB": imagecodecs.png_encode(np.dstack([DEEP] * 3)),
    "PNG, unused alpha": saved(np.dstack([REFERENCE] * 3 + [0 * REFERENCE]), "PNG"),
    "PNG, white seen through alpha": saved(np.dstack([REFERENCE | 255, REFERENCE]), "PNG"),
    "TIFF, LZW": saved(REFERENCE, "TIFF", compression="tiff_lzw"),
    "TIFF, 16 bits": saved(DEEP + 500, "TIFF", compression="tiff_adobe_deflate"),
    "TIFF, big endian": saved(DEEP.astype(">u2"), "TIFF"),
    "TIFF, signed": imagecodecs.tiff_encode(SIGNED),
    "TIFF, float": saved(REFERENCE / np.float32(255), "TIFF"),
    "TIFF, white is zero": imagecodecs.tiff_encode(255 - REFERENCE, photometric="miniswhite"),
    "TIFF, 16 bits, white is zero": imagecodecs.tiff_encode(4080 - DEEP, photometric="miniswhite"),
    "TIFF, 16-bit RGB": imagecodecs.tiff_encode(np.dstack([DEEP] * 3), photometric="rgb"),
    "TIFF, CMYK": saved(Image.fromarray(REFERENCE).convert("CMYK"), "TIFF"),
    "plain JPEG, progressive": saved(REFERENCE, "JPEG", quality=95, progressive=True),
    "plain JPEG, 12 bits": jpeg(DEEP, bitspersample=12),
    "plain JPEG, broken EXIF": saved(REFERENCE, "JPEG", quality=95, exif=b"Exif\0\0junk"),
    "plain JPEG, stray bytes": jpeg(REFERENCE).replace(b"\xff\xc0", b"\0\1\xff\xff\xc0", 1),
    "JP2": j2k(DEEP, codecformat="jp2"),
    "BMP": saved(REFERENCE, "BMP"),
    "GIF": saved(REFERENCE, "GIF"),
    "WebP": saved(REFERENCE, "WEBP", lossless=True),
}
COLOUR_FILES = {
    "RGB": dicom(COLOUR),
    "RGB planes": dicom(
        COLOUR, PlanarConfiguration=1, PixelData=np.moveaxis(COLOUR, 2, 0).tobytes()
    ),
    "YBR": dicom(YBR, PhotometricInterpretation="YBR_FULL"),
    "YBR 422": dicom(YBR, PhotometricInterpretation="YBR_FULL_422", PixelData=paired(COLOUR)),
    "RGB RLE": dicom(COLOUR, syntax=uid.RLELossless),
    "YBR JPEG": packed(
        uid.JPEGBaseline8Bit, jpeg(COLOUR), COLOUR, PhotometricInterpretation="YBR_FULL_422"
    ),
    "YBR JPEG called RGB": packed(uid.JPEGBaseline8Bit, jpeg(COLOUR), COLOUR),
    "RGB JPEG": packed(
        uid.JPEGBaseline8Bit, saved(COLOUR, "JPEG", quality=98, keep_rgb=True), COLOUR
    ),
    "RGB JPEG lossless": packed(
        uid.JPEGLosslessSV1,
        jpeg(COLOUR, lossless=True, colorspace="RGB", outcolorspace="RGB"),
        COLOUR,
    ),
    "RGB JPEG-LS": packed(uid.JPEGLSLossless, imagecodecs.jpegls_encode(COLOUR), COLOUR),
    "RCT JPEG 2000": packed(
        uid.JPEG2000Lossless, j2k(COLOUR, 8), COLOUR, PhotometricInterpretation="YBR_RCT"
    ),
    "RGB PNG": saved(COLOUR, "PNG"),
}
FILES = GREY_FILES | COLOUR_FILES


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "file").write_bytes(data)
        return read_radiograph(tmp_path / "file")

    return read


def difference(pixels, expected):
    assert pixels.dtype == np.uint8
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(float) - expected)


def cause(source):
    with pytest.raises(InputError) as caught:
        decode(source, 16)
    return caught.value.cause


def test_every_known_case_gives_its_answer(shared):
    folder = shared / "cases" / "images"
    reference = np.asarray(Image.open(folder / "reference.png"))
    cases = list(csv.DictReader((folder / "cases.csv").read_text().splitlines()))
    assert len(cases) >= 37
    for case in cases:
        path = folder / case["file"]
        if case["expect"] == "same":
            error = difference(read_radiograph(path), reference).mean()
            assert error <= float(case["tolerance"]), path
        else:
            assert cause(path) == case["cause"], path


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["SC_rgb_jpeg", "SC_rgb_jpeg_dcmtk", "SC_jpeg_no_color_transform", "SC_rgb_gdcm_KY"]
)
def test_other_writers_colour_agrees_with_pydicom(name, monkeypatch):
    monkeypatch.setattr("cxrflow.data.radiograph.is_blank", lambda square: False)  # Pale slides.
    path = get_testdata_file(f"{name}.dcm", download=False)
    expected = pydicom.dcmread(path).pixel_array @ [0.299, 0.587, 0.114]
    assert difference(read_radiograph(path), expected).mean() < 1


def test_real_files_have_the_polarity_that_their_headers_state(shared):
    true, fake, rg1 = (decode(path, 64) for path in sorted((shared / "data/dicom").iterdir()))
    assert difference(fake.pixels, 255 - true.pixels).max() <= 1
    assert (rg1.width, rg1.height) == (1841, 1955)
    for pixels in (true.pixels, rg1.pixels):
        spine, lung = pixels[28:44, 30:35], pixels[20:34, 14:22]
        assert spine.mean() > lung.mean() + 40


@pytest.mark.parametrize("kind", FILES)
def test_every_encoding_gives_the_same_picture(read, kind):
    expected = REFERENCE if kind in GREY_FILES else COLOUR_LUMA
    assert difference(read(FILES[kind]), expected).max() <= 3


@pytest.mark.parametrize("kind", FILES)
def test_every_encoding_gives_the_same_small_picture(kind):
    full = REFERENCE if kind in GREY_FILES else COLOUR_LUMA
    radiograph = decode(FILES[kind], 4)
    assert (radiograph.width, radiograph.height) == (40, 48)
    assert difference(radiograph.pixels, full.reshape(4, 12, 4, 10).mean((1, 3))).max() <= 3


@given(
    function=st.sampled_from(["LINEAR", "LINEAR_EXACT", "SIGMOID"]),
    centre=st.integers(-500, 5000),
    width=st.integers(200, 6000),
    slope=st.sampled_from([0.5, 1, 2]),
    intercept=st.integers(-1000, 1000),
)
def test_windows_agree_with_pydicom(function, centre, width, slope, intercept):
    data = dicom(
        DEEP[:40],
        WindowCenter=centre,
        WindowWidth=width,
        VOILUTFunction=function,
        RescaleSlope=slope,
        RescaleIntercept=intercept,
    )
    dataset = pydicom.dcmread(io.BytesIO(data))
    shown = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
    expected = (shown - intercept) / (4095 * slope) * 255
    assume(np.ptp(expected) > 30 and ((expected > 1) & (expected < 254))[10:30, 10:30].mean() > 0.4)
    assert difference(decode(data, 40).pixels, expected).max() <= 0.501


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_a_range_of_padding_is_black_and_left_out_of_the_stretch(read, photometric, syntax):
    values = (SIGNED // 2) * (-1 if photometric == "MONOCHROME1" else 1)
    values = np.vstack([values, np.arange(-2000, -1960, dtype=np.int16)])
    extra = [("PixelPaddingValue", "SS", -1961), ("PixelPaddingRangeLimit", "SS", -2000)]
    pixels = read(dicom(values, syntax=syntax, PhotometricInterpretation=photometric, extra=extra))
    assert np.array_equal(pixels, np.vstack([REFERENCE, np.zeros(40)]))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    "options", [("JPEG", {}), ("PNG", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"})]
)
def test_exif_orientation_is_applied_once(read, orientation, options):
    exif = Image.Exif()
    exif[274] = orientation
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(REFERENCE, "PNG", exif=exif))))
    data = saved(REFERENCE, options[0], exif=exif, **options[1])
    assert difference(read(data), np.asarray(upright)).mean() < 1
    small = decode(data, 8)
    assert (small.width, small.height) == upright.size


@pytest.mark.parametrize("shape", [(520, 512), (529, 545), (575, 513)])
def test_reduced_resolution_moves_nothing(shape):
    rows, columns = np.indices(shape)
    values = (2040 + 1000 * (np.sin(rows / 30) + np.sin(columns / 30))).astype(np.uint16)
    reduced = decode(packed(uid.JPEG2000Lossless, j2k(values), values), 64).pixels
    halved = decode(dicom(values, **WINDOW), 64).pixels
    exact = cv2.resize(values / 16, (64, 64), interpolation=cv2.INTER_AREA)
    # The waves change by up to 17 grey levels from one pixel to the next.
    assert difference(reduced, exact).mean() < 1
    assert difference(halved, exact).max() < 17 / 4


def png_claiming(width, height):
    data = saved(REFERENCE, "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


REFUSED = {
    "too_large": [
        png_claiming(11_000, 11_000),
        png_claiming(60_000, 60_000),
        jpeg(REFERENCE).replace(b"\x08\0\x30\0\x28", b"\x08\xea\x60\xea\x60"),
        packed(uid.JPEG2000, j2k(DEEP).replace(b"\0\0\0\x28\0\0\0\x30", b"\0\0\xea\x60" * 2)),
    ],
    "not_a_radiograph": [
        dicom(Modality="MR"),
        dicom(Modality="MG"),
        saved(REFERENCE, "TIFF", save_all=True, append_images=[Image.fromarray(~REFERENCE)]),
        saved(REFERENCE[::4, ::4], "TIFF", save_all=True, append_images=[Image.fromarray(DEEP)]),
        saved(REFERENCE, "GIF", save_all=True, append_images=[Image.fromarray(~REFERENCE)]),
        dicom(Modality="", SOPClassUID=uid.CTImageStorage),
        dicom(NumberOfFrames=2, PixelData=DEEP.tobytes() * 2),
    ],
    "not_an_image": [b"%PDF-1.7\n\xe2\xe3", b"\n <html>\xc3\xa9", b"PK\x03\x04\xff", b"a,b\n1,2\n"],
    "truncated": [packed(uid.JPEG2000, j2k(DEEP[1:])), dicom(Rows=24), dicom()[:400]],
    "unknown_format": [bytes(500), packed(uid.MPEG2MPML, b"a short film")],
}


@pytest.mark.parametrize("expected", REFUSED)
def test_a_refusal_names_its_cause(expected):
    assert [cause(data) for data in REFUSED[expected]] == [expected] * len(REFUSED[expected])


def marked(background):
    return cv2.putText(background.copy(), "L", (30, 70), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 5)


NOISE = np.random.default_rng(0).normal(size=(300, 280))
BLANK = {
    "black": np.zeros((90, 80), np.uint8),
    "white": np.full((90, 80), 255, np.uint8),
    "faint noise": np.rint(20 + 3 * NOISE).astype(np.uint8),
    "noise in 16 bits": np.rint(900 + 9 * NOISE[:110, :100]).astype(np.uint16),
    "marker on black": marked(np.zeros(NOISE.shape, np.uint8)),
    "marker on noise": marked(np.rint(20 + 3 * NOISE).astype(np.uint8)),
    "saturated within the collimator": np.pad(np.full((230, 210), 255, np.uint8), 33),
}


@pytest.mark.parametrize("kind", BLANK)
def test_a_picture_without_anatomy_is_refused(kind):
    for data in (saved(BLANK[kind], "PNG"), dicom(BLANK[kind], **WINDOW)):
        for size in (64, 256):
            with pytest.raises(InputError, match="it is blank") as caught:
                decode(data, size)
            assert caught.value.cause == "blank_picture"


def test_a_faint_or_tightly_collimated_radiograph_is_not_blank(shared):
    for path in sorted((shared / "data/nih/images").iterdir())[:40]:
        pixels = read_radiograph(path)
        for hard in (pixels // 12, np.pad(pixels, 200)):
            assert decode(saved(hard, "BMP"), 64).width == len(hard)


def test_a_good_window_is_kept_though_it_clips_a_wide_surround(read):
    values = np.pad(DEEP // 2 + 1000, 60)
    pixels = read(dicom(values, WindowCenter=2020.5, WindowWidth=2041))
    assert difference(pixels, np.pad(REFERENCE, 60)).max() <= 1


def test_a_float_picture_needs_no_more_than_three_times_its_samples():
    samples = cv2.resize(REFERENCE.astype(np.float32), (1500, 1500))
    data = saved(samples, "TIFF")
    tracemalloc.start()
    decode(data, 64)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * samples.nbytes


def test_a_refusal_names_the_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.dcm") as caught:
        read_radiograph(tmp_path / "gone.dcm")
    assert caught.value.cause == cause(tmp_path) == "missing_file"


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(2 * 10**9)
    assert cause(tmp_path / "sparse") == "too_large"


@pytest.mark.parametrize("kind", FILES)
def test_a_file_cut_short_never_gives_another_picture(kind):
    data = FILES[kind]
    for size in (8, 40):
        whole = decode(data, size).pixels
        for end in (*range(140, len(data), len(data) // 9), len(data) - 30, len(data) - 12):
            try:
                assert np.array_equal(decode(data[:end], size).pixels, whole), end
            except InputError as error:
                assert error.cause == "truncated", end


@pytest.mark.parametrize("kind", FILES)
def test_corrupt_bytes_give_a_picture_or_a_refusal(kind):
    generator = np.random.default_rng(0)
    for _ in range(8):
        data = np.frombuffer(FILES[kind], np.uint8).copy()
        data[generator.integers(min(len(data), 800), size=3)] = generator.integers(256, size=3)
        try:
            assert decode(data.tobytes(), 8).pixels.shape == (8, 8)
        except InputError as error:
            assert error.cause in (*REFUSED, "blank_picture")
