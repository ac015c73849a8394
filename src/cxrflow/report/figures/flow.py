"""The cohort's flow chart, as SVG."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from cxrflow.report.blocks import count, one_line
from cxrflow.report.templates import fill

WIDTH, LINE, PADDING, GAP = 680, 16, 7, 10
SPINE = 150
"""Where the line that joins the steps runs, from the left."""
Counts = Mapping[str, Any]


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    title: list[str]
    lines: list[str]
    shaded: bool = False

    @property
    def height(self) -> float:
        return LINE * len(self.title + self.lines) + 2 * PADDING

    @property
    def bottom(self) -> float:
        return self.y + self.height


def flow_chart(steps: Sequence[Counts], splits: Sequence[Counts]) -> str:
    """What remains goes down the left, and what each step leaves out branches to the right."""
    first = steps[0]
    boxes = [Box(1, 1, 2 * SPINE - 2, _wrapped(first["step"], 32), [", ".join(_counts(first))])]
    paths = []
    for before, step in pairwise(steps):
        top, left_out = boxes[-1].bottom, ", ".join(_counts(_left_out(before, step)))
        title, x = _wrapped(step["step"], 42), 2 * SPINE + 15
        aside = Box(x, top, WIDTH - x - 1, title, [f"Left out: {left_out}"], shaded=True)
        boxes += [aside, Box(1, aside.bottom, 2 * SPINE - 2, [], [", ".join(_counts(step))])]
        paths += [f"M{SPINE} {top}V{aside.bottom}", f"M{SPINE} {top + aside.height / 2}H{x}"]
    top, width = boxes[-1].bottom, min(2 * SPINE - 2, (WIDTH - 2 + GAP) / len(splits) - GAP)
    for place, split in enumerate(splits):
        left, name = 1 + place * (width + GAP), split["split"].capitalize()
        boxes.append(Box(left, top + 4 * GAP, width, [name], _counts(split)))
        paths.append(f"M{SPINE} {top}v{1.5 * GAP}H{left + width / 2:.1f}V{top + 4 * GAP}")
    size = {"width": WIDTH, "height": boxes[-1].bottom + 1, "line": LINE, "padding": PADDING}
    return fill("flow.svg", boxes=boxes, paths=paths, **size)


def of_radiographs(steps: Sequence[Counts]) -> list[Counts]:
    """The flow from where files and sheet rows that are no radiographs have left it."""
    start = sum(not step.get("radiographs", True) for step in steps)
    return [{**steps[start], "step": steps[0]["step"]}, *steps[start + 1 :]]


def _left_out(before: Counts, step: Counts) -> Counts:
    unidentified = before.get("unidentified", 0) - step.get("unidentified", 0)
    counts = {key: step[f"excluded_{key}"] for key in ("images", "patients")}
    return counts | {"unidentified": unidentified}


def _counts(row: Counts) -> list[str]:
    """Patients are counted only where every radiograph's patient is known."""
    known = int(row["patients"]) and not row.get("unidentified")
    return [count(row["images"], "radiograph"), *[count(row["patients"], "patient")] * bool(known)]


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(one_line(text), width)
