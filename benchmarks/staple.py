"""cxrflow's STAPLE against SimpleITK's, for three readers at 1024 x 1024.

    python benchmarks/staple.py

Both run to convergence on one thread, on masks that are already in their own array type.
"""

import time

import numpy as np
import SimpleITK as sitk
from threadpoolctl import threadpool_limits

from cxrflow import staple

SIDE, READERS, IMAGES = 1024, 3, 4


def readers_masks(random, outlined):
    """An opacity in each lung, which every reader places and sizes a little differently."""
    y, x = np.ogrid[:SIDE, :SIDE]
    masks = np.zeros((READERS, SIDE, SIDE), np.uint8)
    for middle in (300, 720):
        opacity = random.normal([middle, 550, 100, 140], 25)
        for mask in masks:
            left, top, across, down = random.normal(opacity, 18)
            dx, dy = abs(x - left) / across, abs(y - top) / down
            mask |= dx**2 + dy**2 < 1 if outlined else np.maximum(dx, dy) < 1
    return masks


def timed(call, *args):
    start = time.process_time()
    result = call(*args)
    return time.process_time() - start, result


def main():
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    random, peer = np.random.default_rng(0), sitk.STAPLEImageFilter()
    print("| Masks | SimpleITK, ms | cxrflow, ms | Ratio | Largest difference in probability |")
    print("|---|---|---|---|---|")
    for name, outlined in {"boxes": False, "outlines": True}.items():
        times, differences = [], []
        for _ in range(IMAGES):
            masks = readers_masks(random, outlined)
            theirs, image = timed(peer.Execute, [sitk.GetImageFromArray(mask) for mask in masks])
            ours, result = timed(staple, masks)
            times.append((theirs, ours))
            differences.append(abs(result.probability - sitk.GetArrayViewFromImage(image)).max())
        worst = max(differences)
        theirs, ours = 1000 * np.mean(times, axis=0)
        print(f"| {name} | {theirs:.0f} | {ours:.1f} | {theirs / ours:.0f}x | {worst:.0e} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
