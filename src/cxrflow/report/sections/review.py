"""Where the error review is. It shows radiographs and ids, so the report only points to it."""

from collections.abc import Iterator

from cxrflow.report.blocks import Block
from cxrflow.report.facts import Facts


def pointer(facts: Facts) -> Iterator[Block]:
    if facts.records and not facts.external:
        yield (
            "The study's folder out/review shows the model's most confident mistakes and the "
            "labels that may be wrong. It holds radiographs and ids, so it is not in this report."
        )
