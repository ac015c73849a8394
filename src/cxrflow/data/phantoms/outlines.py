"""Two simulated readers' boxes: one draws tight and one generous, as Rajaraman's readers did."""

from collections.abc import Iterator

from cxrflow.data.phantoms.chest import Chest
from cxrflow.data.phantoms.dice import Dice

# Each edge moves outward by between these percentages of the opacity's side.
READERS = {"simulated reader 1": (-14, -2), "simulated reader 2": (0, 18)}
MISSED_IN = 12


def outline(chest: Chest, label: str, name: str) -> Iterator[tuple[object, ...]]:
    """Rows of reader, label, x, y, width and height; a blank one where a reader marks nothing."""
    rows, columns = chest.lungs.shape
    for reader, reach in READERS.items():
        dice = Dice(name, reader)
        seen = [box for box in chest.boxes if dice.between(1, MISSED_IN) > 1]
        for x, y, width, height in seen:
            out = [side * dice.between(*reach) // 100 for side in (width, height) * 2]
            left, top = max(0, x - out[0]), max(0, y - out[1])
            right, bottom = min(columns, x + width + out[2]), min(rows, y + height + out[3])
            yield reader, label, left, top, right - left, bottom - top
        if not seen:
            yield reader, *[""] * 5
