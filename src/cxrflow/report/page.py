"""The report: one HTML file that asks for nothing outside itself."""

from cxrflow.report.facts import Facts
from cxrflow.report.sections import SECTIONS
from cxrflow.report.templates import fill


def render(facts: Facts) -> str:
    sections = {title: [b for b in blocks(facts) if b] for title, blocks in SECTIONS.items()}
    return fill(
        "page.html",
        facts=facts,
        about=facts.about,
        headline=facts.about["headline"],
        sections={title: blocks for title, blocks in sections.items() if blocks},
    )
