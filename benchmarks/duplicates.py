"""What the duplicate finder finds and what it costs. Needs ../shared/data.

python benchmarks/duplicates.py [real] [edits] [scale] [--work FOLDER]

real   all public sets pooled, beside ImageHash's perceptual hash
edits  NIH radiographs hidden in the pool after a crop, rescale, gamma or JPEG change
scale  20,000 and 200,000 cached fingerprints, with real edited copies planted among them
"""

import argparse
import multiprocessing
import tempfile
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import imagehash
import numpy as np
import pandas as pd
from PIL import Image

from cxrflow.data.duplicates import find_pictures
from cxrflow.data.duplicates.fingerprints import (
    FILES_PER_PART,
    FINGERPRINT,
    SPOTS,
    cache,
    fingerprints,
)
from cxrflow.data.store import ImageStore

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SETS = ["cohen/images/*", "hannover/png/*", "kermany/**/*.jpeg", "nih/images/*"]
# The most cropped from a side, the range of scale, the largest gamma, and the lowest JPEG quality.
EDITS = {
    "crop 10%": (0.1, (1, 1), 1, 100),
    "crop 20%": (0.2, (1, 1), 1, 100),
    "rescale": (0, (0.3, 2), 1, 100),
    "gamma": (0, (1, 1), 2, 100),
    "JPEG": (0, (1, 1), 1, 30),
    "all at once": (0.2, (0.6, 1.5), 1.6, 60),
}
COPIES = 200


class CountingStore(ImageStore):
    """Counts the pairs that are overlaid, and draws noise for fingerprints that have no picture."""

    overlaid = 0
    noise = np.random.default_rng(0).integers(0, 256, (1024, 1024), np.uint8)

    def take(self, file_hashes):
        self.overlaid += len(file_hashes) == 2
        if not any(each.startswith("synthetic") for each in file_hashes):
            return super().take(file_hashes)
        corners = [divmod(int(each[-12:], 16) * 7919 % 767**2, 767) for each in file_hashes]
        return np.stack([self.noise[y : y + 256, x : x + 256] for y, x in corners])


def pool(store):
    paths = [path for pattern in SETS for path in sorted(DATA.glob(pattern))]
    return paths, store.add(paths).file_hash.tolist()


def pairs_of(numbers):
    members = defaultdict(list)
    for row, number in enumerate(numbers):
        members[number].append(row)
    return {pair for rows in members.values() for pair in combinations(rows, 2)}


def perceptual_pairs(store, hashes, limit):
    bits = [imagehash.phash(Image.fromarray(store.take([each])[0])).hash for each in hashes]
    codes = np.packbits(np.reshape(bits, (len(hashes), 64)), axis=1).view(np.uint64).ravel()
    near = (
        np.flatnonzero(np.bitwise_count(codes[:row] ^ code) <= limit)
        for row, code in enumerate(codes)
    )
    return {(int(other), row) for row, others in enumerate(near) for other in others}


def real(work):
    store = CountingStore(work / "store", 256)
    paths, hashes = pool(store)
    for run in ("first run", "rerun"):
        store.overlaid, start = 0, time.perf_counter()
        found = pairs_of(find_pictures(store, hashes))
        seconds = time.perf_counter() - start
        print(f"{len(paths)} radiographs, {run}: {seconds:.1f} s, {store.overlaid} pairs overlaid")

    cohen = pd.read_csv(DATA / "cohen/metadata.csv", dtype=str).set_index("filename").patientid
    patients = [cohen.get(path.name, "") for path in paths]
    stems = [path.stem if {"cohen", "hannover"} & set(path.parts) else path for path in paths]
    known = {
        "identical files": pairs_of(hashes),
        "Hannover in Cohen": {(a, b) for a, b in pairs_of(stems) if "hannover" in paths[b].parts},
    }
    kermany = {
        hashes[a] for a, _ in known["identical files"] & found if "kermany" in paths[a].parts
    }
    twice = Counter(" and ".join(sorted(patients[row] for row in pair)) for pair in found)
    print(f"Kermany groups of identical files: {len(kermany)}")
    for ids in ("201 and 78", "178 and 97"):
        print(f"pictures shared by Cohen's patients {ids}: {twice[ids]}")
    rivals = {f"pHash within {bits} bits": perceptual_pairs(store, hashes, bits) for bits in (2, 8)}
    for name, pairs in ({"cxrflow": found} | rivals).items():
        counts = [f"{kind} {len(pairs & each)} of {len(each)}" for kind, each in known.items()]
        print(
            f"{name}: pairs of",
            ", ".join(counts) + ",",
            len(pairs.difference(*known.values())),
            "others",
        )
    for pair in sorted(found.difference(*known.values())):
        print("  other:", " = ".join(f"{paths[row].name} ({patients[row]})" for row in pair))


def edit(path, target, random, crop, scales, gamma, quality):
    picture = Image.open(path).convert("L")
    left, top, right, bottom = random.uniform(0, crop, 4) * picture.width
    picture = picture.crop((left, top, picture.width - right, picture.height - bottom))
    scale, power = np.exp(random.uniform(*np.log(scales))), gamma ** random.uniform(-1, 1)
    picture = picture.resize([round(scale * side) for side in picture.size])
    picture = picture.point(lambda grey: 255 * (grey / 255) ** power)
    picture.save(target, quality=int(random.integers(quality, 101)))
    return target


def plant(work, store, paths):
    """For each edit, the rows of the pool that it copies and the hashes of the copies."""
    random = np.random.default_rng(2021)
    nih = random.permutation([row for row, path in enumerate(paths) if "nih" in path.parts])
    planted = {}
    for at, (name, how) in enumerate(EDITS.items()):
        rows = nih[at * COPIES : (at + 1) * COPIES]
        files = [edit(paths[row], work / f"{row}.jpg", random, *how) for row in rows]
        planted[name] = rows, store.add(files).file_hash.tolist()
    return planted


def edits(work):
    store = ImageStore(work / "store", 256)
    paths, hashes = pool(store)
    planted = plant(work, store, paths)
    numbers = find_pictures(store, hashes + [each for _, new in planted.values() for each in new])
    for (name, (rows, _)), copies in zip(
        planted.items(), numbers[len(hashes) :].reshape(-1, COPIES), strict=True
    ):
        print(f"{name}: {(numbers[rows] == copies).sum()} of {COPIES} found")


def flips(random, shape, halvings):
    """Codes in which one bit in 2 ** halvings is set."""
    return np.bitwise_and.reduce(random.integers(0, 2**64, (halvings, *shape), np.uint64))


def synthesise(random, real_prints):
    """A part of fingerprints that crowd the index as a hospital's would.

    Every spot is a real one with an eighth of its bits flipped, so it has near relatives in many
    files. A tenth of the files are follow-ups, and a tenth carry one and the same label.
    """
    prints = np.zeros(FILES_PER_PART, FINGERPRINT)
    prints["digest"], prints["count"] = random.integers(1, 2**63, len(prints)), SPOTS
    drawn = random.integers(0, len(real_prints), (len(prints), SPOTS)), np.arange(SPOTS)
    prints["places"] = real_prints["places"][drawn]
    prints["codes"] = real_prints["codes"][drawn] ^ flips(random, prints["codes"].shape, 3)
    followups, labelled = prints[1::10], prints[2::10]
    for copies, source, spots in ((followups, prints[::10], 20), (labelled, real_prints[:1], 8)):
        copies["places"][:, :spots] = source["places"][:, :spots]
        noise = flips(random, (len(copies), spots, 2), 4)
        copies["codes"][:, :spots] = source["codes"][:, :spots] ^ noise
    return prints


def timed(folder, hashes):
    store, start, cpu = CountingStore(folder, 256), time.perf_counter(), time.process_time()
    numbers = find_pictures(store, hashes)
    took = f"{time.perf_counter() - start:.1f} s ({time.process_time() - cpu:.1f} s of CPU)"
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
    return numbers, f"{took}, peak {peak:.2f} GB, {store.overlaid} pairs overlaid"


def scale(work):
    store = ImageStore(work / "store", 256)
    paths, hashes = pool(store)
    real_prints = fingerprints(store, sorted(set(hashes)))
    real_prints = real_prints[real_prints["count"] == SPOTS]
    rows, copies = plant(work, store, paths)["all at once"]
    files = [hashes[row] for row in rows] + copies
    fingerprints(store, files)
    random = np.random.default_rng(0)
    for size in (20_000, 200_000):
        while len(files) < size:
            names = [f"synthetic{len(files) + row:055}" for row in range(FILES_PER_PART)]
            cache(store, names, synthesise(random, real_prints))
            files += names
        # A fresh process, so that the peak memory is the finder's own.
        with multiprocessing.get_context("spawn").Pool(1) as process:
            numbers, cost = process.apply(timed, (store.root, files[:size]))
        found = (numbers[:COPIES] == numbers[COPIES : 2 * COPIES]).sum()
        wrong = size - found - len(set(numbers))
        print(f"{size} rows: {cost}; {found} of {COPIES} planted copies found, {wrong} other joins")


if __name__ == "__main__":
    parts = {"real": real, "edits": edits, "scale": scale}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--work", type=Path, help="keep the store and its fingerprints here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            parts[part](arguments.work or Path(scratch))
