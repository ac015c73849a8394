"""How many candidates a test set has judged. The best of many flatters, as a search on it would."""

from collections.abc import Iterable
from pathlib import Path

from cxrflow.atomic import read_json, write_json
from cxrflow.digest import digest

SAME_SET = 0.5
"""An earlier test set counts as this one if they share this much of the smaller of the two."""


def count_judged(folder: Path, candidate: str, pictures: Iterable[str]) -> int:
    """Note in `folder` that these test pictures judged this candidate, and count all they have."""
    ours = {picture[:12] for picture in pictures}
    file = folder / f"set-{digest(sorted(ours))}.json"
    before = read_json(file)["candidates"] if file.exists() else []
    write_json(
        file, {"format": 1, "candidates": sorted({*before, candidate}), "pictures": sorted(ours)}
    )
    judged: set[str] = set()
    for entry in map(read_json, folder.glob("set-*.json")):
        theirs = entry["pictures"]
        if len(ours.intersection(theirs)) >= SAME_SET * min(len(ours), len(theirs)):
            judged.update(entry["candidates"])
    return len(judged)
