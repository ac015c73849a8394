"""File to training-size pixels, against the pydicom recipe, SimpleITK and MONAI.

    pip install -e '.[benchmarks]' && python benchmarks/decode.py

The files are drawn 3000 x 2500 12-bit phantoms with a window. Every reader has one thread, takes
each file from the page cache, and is checked to give the same picture.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPJ_NUM_THREADS="0", OPENBLAS_NUM_THREADS="1")

import statistics
import tempfile
import time
import warnings
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
import SimpleITK as sitk
from monai import transforms
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from cxrflow.data.phantoms import draw_phantoms
from cxrflow.data.radiograph import decode

HEIGHT, WIDTH, SIZE = 3000, 2500, 256
CENTRE, SPAN = 2000, 3600
LOW, HIGH = CENTRE - SPAN / 2, CENTRE + SPAN / 2 - 1


def write_files(folder):
    draw_phantoms(folder / "phantoms", patients=4, size=1024)
    dataset = pydicom.dcmread(folder / "phantoms/images/P0004_1.dcm")
    smooth = cv2.resize(dataset.pixel_array, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).normal(0, 12, smooth.shape)
    values = np.clip(smooth + noise, 0, 4095).astype(np.uint16)
    dataset.Rows, dataset.Columns = values.shape
    dataset.WindowCenter, dataset.WindowWidth = CENTRE, SPAN
    dataset.PixelData = values.tobytes()
    dataset.save_as(folder / "raw.dcm")
    stream = imagecodecs.jpeg2k_encode(values, codecformat="j2k", bitspersample=12, reversible=True)
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEG2000Lossless
    dataset.PixelData = encapsulate([stream])
    dataset["PixelData"].VR = "OB"
    dataset.save_as(folder / "j2k.dcm")


def shrink(pixels):
    return cv2.resize(pixels, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


def with_pydicom(path):
    dataset = pydicom.dcmread(path)
    values = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
    return shrink((values * (255 / 4095)).astype(np.uint8))


def with_simpleitk(path):
    image = sitk.IntensityWindowing(sitk.ReadImage(str(path)), LOW, HIGH, 0, 255)
    return shrink(sitk.GetArrayViewFromImage(image)[0]).astype(np.uint8)


MONAI = transforms.Compose(
    [
        transforms.LoadImage(reader="PydicomReader", ensure_channel_first=True, swap_ij=False),
        transforms.ScaleIntensityRange(LOW, HIGH, 0, 255, clip=True),
        transforms.Resize((SIZE, SIZE), mode="area"),
    ]
)
READERS = {
    "cxrflow": lambda path: decode(path, SIZE).pixels,
    "pydicom recipe": with_pydicom,
    "SimpleITK": with_simpleitk,
    "MONAI": lambda path: MONAI(path)[0].numpy().astype(np.uint8),
}


def compare(title, path, rounds):
    """Readers take turns, so that a busy moment falls on all alike."""
    pictures = {name: read(path).astype(float) for name, read in READERS.items()}
    seconds = {name: [] for name in READERS}
    for _ in range(rounds):
        for name, read in READERS.items():
            start = time.process_time()
            read(path)
            seconds[name].append(time.process_time() - start)
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    print(f"\n{title}, {path.stat().st_size / 1e6:.1f} MB, median CPU time of {rounds} reads")
    for name, median in medians.items():
        difference = np.abs(pictures[name] - pictures["pydicom recipe"]).mean()
        assert difference < 2, f"{name} gives another picture"
        print(
            f"  {name:15}{median * 1000:8.1f} ms {median / medians['cxrflow']:6.1f}x"
            f"   {difference:.2f} grey levels from the pydicom recipe"
        )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "PydicomReader")  # A radiograph has no place in space.
    cv2.setNumThreads(1)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        write_files(Path(scratch))
        compare("Raw", Path(scratch, "raw.dcm"), rounds=15)
        compare("JPEG 2000, lossless", Path(scratch, "j2k.dcm"), rounds=3)
