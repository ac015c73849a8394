"""The report: one HTML file that asks for nothing outside itself."""

from collections.abc import Mapping, Sequence
from itertools import count

from cxrflow.report.blocks import Block, Picture, Table
from cxrflow.report.facts import NOTICE, Facts
from cxrflow.report.sections import sections_of
from cxrflow.report.templates import fill

Sections = Mapping[str, Sequence[Block]]


def render(facts: Facts) -> str:
    return as_html(facts.title, sections_of(facts))


def as_html(title: str, sections: Sections) -> str:
    return fill("page.html", title=title, notice=NOTICE, sections=numbered(sections))


def numbered(sections: Sections) -> dict[str, list[tuple[Block, int]]]:
    """Each figure and table with its number, which runs through the report; other blocks get 0."""
    counters: dict[type, count[int]] = {Picture: count(1), Table: count(1)}
    return {
        title: [(b, next(counters[type(b)]) if type(b) in counters else 0) for b in blocks]
        for title, blocks in sections.items()
    }
