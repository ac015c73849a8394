"""The report: one HTML file that asks for nothing outside itself."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from cxrflow.report.blocks import interval, percent
from cxrflow.report.facts import Facts
from cxrflow.report.sections import SECTIONS


def render(facts: Facts) -> str:
    environment = Environment(
        loader=PackageLoader("cxrflow.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        interval=interval,
        rate=lambda estimate: interval(estimate, lambda share: percent(share) + "%"),
        count=lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}",
        kind=lambda block: type(block).__name__,
    )
    sections = {title: [b for b in blocks(facts) if b] for title, blocks in SECTIONS.items()}
    return environment.get_template("page.html").render(
        facts=facts,
        about=facts.about,
        headline=facts.about["headline"],
        sections={title: blocks for title, blocks in sections.items() if blocks},
    )
