"""How many candidates a test set has judged. The best of many flatters, as a search on it would."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from cxrflow.atomic import read_json, write_json, write_text, writing
from cxrflow.digest import digest

SAME_SET = 0.5
"""An earlier test set counts as this one if they share this much of the smaller of the two."""


def count_judged(folder: Path, spare: Path, candidate: str | None, pictures: Iterable[str]) -> int:
    """Note that these test pictures judged `candidate`, if any, and count all that they have.

    `folder` goes to colleagues with DVC's cache, and `spare` outlasts a checkout of an older one.
    """
    ours = {picture[:12] for picture in pictures}
    if candidate:
        entry = folder / "sets" / digest(sorted(ours))
        write_json(entry / "pictures.json", {"format": 1, "pictures": sorted(ours)})
        write_text(entry / f"{candidate}.judged", "")
    for source, copy in ((spare, folder / "sets"), (folder / "sets", spare)):
        source.mkdir(parents=True, exist_ok=True)
        for file in source.glob("*/[!.]*"):
            if not (target := copy / file.relative_to(source)).exists():
                with writing(target) as scratch:
                    shutil.copyfile(file, scratch)
    judged: set[str] = set()
    for file in spare.glob("*/pictures.json"):
        theirs = read_json(file)["pictures"]
        if len(ours.intersection(theirs)) >= SAME_SET * min(len(ours), len(theirs)):
            judged.update(mark.stem for mark in file.parent.glob("[!.]*.judged"))
    return len(judged)
