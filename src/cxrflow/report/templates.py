"""The pages' templates, with every value escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def fill(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("cxrflow.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["unbroken"] = lambda text: any(len(word) > 18 for word in text.split())
    return environment.get_template(template).render(**values)
