"""One name for an image that files call `a.png`, `scans/a.dcm` or `a`."""

from collections import defaultdict
from collections.abc import Iterable

from cxrflow.data.sources.files import PICTURE_SUFFIX
from cxrflow.errors import InputError


class Names:
    """The images read so far, each under the name that it had first."""

    def __init__(self) -> None:
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._ending: dict[str, set[str]] = defaultdict(set)

    def like(self, name: str) -> set[str]:
        """Known names that are this one but for the extension and leading folders."""
        ends = _ends(name)
        if same := self._whole.get(ends[0]):
            return {name} & same or same
        return self._ending.get(ends[0], set()).union(*(self._whole.get(end, ()) for end in ends))

    def add(self, names: Iterable[str], where: object) -> dict[str, str]:
        """The known name of each of one file's images. Two names in a file are two images."""
        given = dict.fromkeys(names)
        taken: dict[str, str] = {}
        for name in given:
            like = self.like(name)
            like = {name} if name in like else {one for one in like if one not in given} or {name}
            known = min(like)
            if len(like) > 1 or known in taken:
                ambiguous = " and ".join(sorted({name, taken.get(known, name), *like})[:3])
                raise InputError(
                    "ambiguous_image",
                    f"{where}: the names {ambiguous} do not tell which images are the same. "
                    "Give each image one name in every file.",
                )
            taken[known] = name
        for known in taken:
            self._whole[_ends(known)[0]].add(known)
            for end in _ends(known):
                self._ending[end].add(known)
        return {name: known for known, name in taken.items()}


def _ends(name: str) -> list[str]:
    parts = PICTURE_SUFFIX.sub("", name).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
