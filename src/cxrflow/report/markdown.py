"""Markdown for MLflow's descriptions, which have a limit and must show users' text as text."""

import re
from collections.abc import Sequence
from itertools import accumulate

from cxrflow.report.blocks import one_line


def within(lines: Sequence[str], room: int) -> str:
    more = "- The report has the rest."
    if len(whole := "\n".join(lines)) <= room:
        return whole
    ends = accumulate(len(line) + 1 for line in lines)
    fit = [line for line, end in zip(lines, ends, strict=True) if end + len(more) <= room]
    return "\n".join([*fit, more])


def as_text(text: str, room: int) -> str:
    """One line that Markdown shows as it was typed, cut to `room` characters."""
    # Character references, as MLflow's renderer knows only some of the backslash escapes.
    special = r"[\\`*\[\]<>&|#~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)] "
    safe = re.sub(special, lambda found: f"&#{ord(found[0][0])};{found[0][1:]}", one_line(text))
    return safe if len(safe) <= room else re.sub(r"&#?\d*$", "", safe[: room - 1]) + "…"
