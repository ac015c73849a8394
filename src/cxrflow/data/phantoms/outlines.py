"""Two simulated readers' boxes: one draws tight and one generous, as Rajaraman's readers did."""

from collections.abc import Iterator

from cxrflow.data.phantoms.chest import Chest
from cxrflow.data.phantoms.random_stream import RandomStream

# Each edge moves outward by between these percentages of the opacity's size.
READERS = {"simulated reader 1": (-14, -2), "simulated reader 2": (0, 18)}
MISSED_IN = 12


def outline(chest: Chest, label: str, name: str) -> Iterator[tuple[object, ...]]:
    """Rows of reader, label, x, y, width and height; a blank one where a reader marks nothing."""
    rows, columns = chest.lungs.shape
    for reader, reach in READERS.items():
        rng = RandomStream(name, reader)
        found = [box for box in chest.boxes if rng.between(1, MISSED_IN) > 1]
        for x, y, width, height in found:
            out = [size * rng.between(*reach) // 100 for size in (width, height) * 2]
            left, top = max(0, x - out[0]), max(0, y - out[1])
            right, bottom = min(columns, x + width + out[2]), min(rows, y + height + out[3])
            yield reader, label, left, top, right - left, bottom - top
        if not found:
            yield reader, *[""] * 5
