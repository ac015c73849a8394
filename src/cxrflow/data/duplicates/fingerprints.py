"""A radiograph's fingerprint: its strongest spots, each with a code for the pattern around it.

A spot is a peak of the Hessian's determinant over position, width and height. Width and height
are searched apart because the store squashes pictures square, so a crop stretches them unevenly.
"""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from zipfile import BadZipFile

import cv2
import numpy as np
from joblib import cpu_count
from scipy.fft import dct

from cxrflow import atomic
from cxrflow.data.store import ImageStore
from cxrflow.progress import progress

FOLDER = "fingerprints-v1"
FILES_PER_PART = 512

SIZE = 128
SPOTS = 64
MARGIN = 11  # The rim holds labels and borders, and is the first thing a crop removes.
STEP = 1.4
SIGMAS = 1.1 * STEP ** np.arange(5)
FAINTEST = 1e-3

FINGERPRINT = np.dtype(
    [
        ("digest", "u8"),  # of the stored pixels; 0 for a blank
        ("count", "u8"),  # spots found; the rows after them are zero
        ("places", "f4", (SPOTS, 2)),  # x, y
        ("codes", "u8", (SPOTS, 2)),  # the coarse half of the pattern, then the fine half
    ]
)

# A gain of sigma would make all sizes equally strong; a little more favours those that survive.
_KERNELS = [cv2.getGaussianKernel(2 * round(3.5 * s) + 1, s) * s**1.05 for s in SIGMAS]
_AROUND = np.indices((3, 3, 3, 3)).reshape(4, -1).T - 1

# A code is the signs of the 128 lowest cosine terms of a tapered patch, after the mean and slopes.
_GRID = np.linspace(-1, 1, 20, dtype=np.float32)
_REACH = 8  # from a spot to the edge of its patch, in sigmas
_COSINES = dct(np.diag(np.exp(-0.7 * _GRID**2)), axis=0, norm="ortho")
_TERMS = np.argsort(np.square(np.indices(_COSINES.shape)).sum(0), axis=None, kind="stable")[3:131]

MIRRORED, NEGATIVE = 1, 2
# Mirroring changes the sign of the terms that are odd in x, and a negative that of all terms.
_ODD = _TERMS % len(_GRID) % 2 == 1
FLIPPED_BITS = np.packbits([_ODD & False, _ODD, _ODD | True, ~_ODD], axis=1).view("<u8")
"""The bits of a code that change, for each sum of MIRRORED and NEGATIVE."""


def fingerprints(store: ImageStore, files: Sequence[str]) -> np.ndarray:
    """The fingerprint of each of these distinct file hashes; only new ones are computed."""
    prints = np.zeros(len(files), FINGERPRINT)
    missing = {file: row for row, file in enumerate(files)}
    for known, part in _cached(store):
        rows = np.array([missing.pop(file, -1) for file in known])
        prints[rows[rows >= 0]] = part[rows >= 0]

    new = list(missing)
    starts = range(0, len(new), FILES_PER_PART)
    # Most of the work releases the GIL; past four threads the rest of it sets the pace.
    with ThreadPoolExecutor(min(cpu_count(), 4)) as pool:
        for start in progress(starts, "fingerprinting", len(starts)):
            batch = new[start : start + FILES_PER_PART]
            made = np.stack(list(pool.map(fingerprint, store.take(batch))))
            prints[[missing[file] for file in batch]] = made
            cache(store, batch, made)
    return prints


def cache(store: ImageStore, files: Sequence[str], prints: np.ndarray) -> None:
    """Keep these files' fingerprints beside the store, as one part that never changes."""
    name = hashlib.sha256("".join(files).encode()).hexdigest()[:16]
    with atomic.writing(store.folder / FOLDER / f"part-{name}.npz") as scratch:
        np.savez(scratch, files=files, prints=prints)


def _cached(store: ImageStore) -> Iterator[tuple[list[str], np.ndarray]]:
    for path in sorted((store.folder / FOLDER).glob("part-*.npz")):
        try:
            with path.open("rb") as file, np.load(file) as part:
                yield part["files"].tolist(), part["prints"]
        except (BadZipFile, EOFError, ValueError):
            path.unlink()  # A damaged part's files are simply fingerprinted again.


def fingerprint(pixels: np.ndarray) -> np.ndarray:
    """One FINGERPRINT record for a stored picture."""
    record = np.zeros((), FINGERPRINT)
    if pixels.min() == pixels.max():
        return record
    record["digest"] = int.from_bytes(hashlib.sha256(pixels.tobytes()).digest()[:8]) | 1
    small = shrink(pixels)
    detail = small - blur(small, 4)
    # Evening out the contrast undoes a change of window, and stops sharp text taking every spot.
    detail /= (blur(np.abs(detail), 4) + 0.3) ** 0.75
    places, sizes = _find_spots(detail)
    record["count"] = count = len(places)
    if count:
        record["places"][:count] = places
        record["codes"][:count] = _describe(detail, places, sizes)
    return record


def differing_bits(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The Hamming distance between codes (..., 2), which are broadcast against each other."""
    coarse, fine = (np.bitwise_count(codes[..., half] ^ others[..., half]) for half in (0, 1))
    return coarse + fine


def shrink(pixels: np.ndarray) -> np.ndarray:
    """The picture at the size at which it is compared."""
    how = cv2.INTER_AREA if len(pixels) >= SIZE else cv2.INTER_CUBIC
    return cv2.resize(pixels.astype(np.float32), (SIZE, SIZE), interpolation=how)


def blur(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def _find_spots(detail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The strongest spots' (x, y) and (width, height), to a fraction of a pixel."""
    strength = _strength(detail)
    searched = np.ascontiguousarray(strength[1:-1, 1:-1])
    planes = searched.reshape(-1, searched.shape[-1])
    tops = (planes == cv2.dilate(planes, np.ones((3, 3)))) & (planes > FAINTEST)
    peaks = np.stack(np.unravel_index(np.flatnonzero(tops), searched.shape), axis=1)
    peaks = peaks[((peaks[:, 2:] > 1) & (peaks[:, 2:] < searched.shape[-1] - 2)).all(axis=1)]
    peaks[:, :2] += 1

    values, strides = strength.ravel(), np.array(strength.strides) // strength.itemsize
    at = peaks @ strides
    maxima = np.arange(len(at))
    for offsets in np.split(_AROUND @ strides, 9):
        maxima = maxima[values[at[maxima]] >= values[offsets[:, None] + at[maxima]].max(0)]
    is_top = np.isin(np.arange(len(at)), maxima)
    # A blurred picture peaks at few sizes, so its widest spots make up the number.
    usable = np.flatnonzero(is_top | (peaks[:, :2] == len(SIGMAS) - 2).all(axis=1))
    chosen = usable[np.lexsort((-values[at[usable]], ~is_top[usable]))[:SPOTS]]

    # The top of a parabola through each peak and its two neighbours, along each axis.
    before, top, after = (values[at[chosen, None] + step * strides] for step in (-1, 0, 1))
    shift = (after - before) / np.maximum(2 * (2 * top - before - after), 1e-9)
    shift[~is_top[chosen], :2] = 0
    exact = peaks[chosen] + shift
    return exact[:, [3, 2]] + MARGIN, SIGMAS[0] * STEP ** exact[:, :2]


def _strength(detail: np.ndarray) -> np.ndarray:
    """|det Hessian| by width, height, y and x. It is near zero along ribs, wires and borders."""
    inside, size = slice(MARGIN, SIZE - MARGIN), SIZE - 2 * MARGIN
    heights = np.vstack([cv2.filter2D(detail, -1, kernel)[inside] for kernel in _KERNELS])
    strength = np.empty((len(SIGMAS), len(SIGMAS) * size, size), np.float32)
    for planes, kernel in zip(strength, _KERNELS, strict=True):
        smooth = cv2.sepFilter2D(heights, -1, kernel, np.ones(1))[:, inside].copy()
        xx = cv2.Sobel(smooth, -1, 2, 0, ksize=1)
        yy = cv2.Sobel(smooth, -1, 0, 2, ksize=1)
        xy = cv2.Sobel(smooth, -1, 1, 1, ksize=3, scale=0.25)
        cv2.absdiff(xx * yy, xy * xy, planes)
    return strength.reshape(len(SIGMAS), len(SIGMAS), size, size)


def _describe(detail: np.ndarray, places: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    lines = (places[..., None] + _REACH * sizes[..., None] * _GRID).astype(np.float32)
    xs = np.tile(lines[:, 0], len(_GRID))
    ys = np.repeat(lines[:, 1], len(_GRID), axis=1)
    patches = cv2.remap(blur(detail, 1), xs, ys, cv2.INTER_LINEAR).reshape(-1, *_COSINES.shape)
    terms = (_COSINES @ patches @ _COSINES.T).reshape(len(places), -1)
    return np.packbits(terms.take(_TERMS, axis=1) > 0, axis=1).view("<u8")
