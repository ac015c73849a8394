"""The pages' templates, with every value escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from cxrflow.report.blocks import interval, percent


def fill(template: str, **values: Any) -> str:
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
    return environment.get_template(template).render(**values)
