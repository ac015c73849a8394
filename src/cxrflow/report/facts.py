"""Everything that a report is written from."""

from dataclasses import dataclass, field
from typing import Any

from cxrflow.report.blocks import Block, Picture, Table, table
from cxrflow.report.evaluation import Evaluation


@dataclass(frozen=True)
class Facts:
    """Only a study has more than a title and an evaluation."""

    title: str
    evaluation: Evaluation
    flow: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    tuned: dict[str, Any] = field(default_factory=dict)
    crop: dict[str, Any] = field(default_factory=dict)
    registered: dict[str, Any] = field(default_factory=dict)
    promotion: dict[str, Any] = field(default_factory=dict)
    localization: list[Block] = field(default_factory=list)
    agreement: list[Block] = field(default_factory=list)

    @property
    def about(self) -> dict[str, Any]:
        return self.evaluation.about

    @property
    def radiographs(self) -> str:
        """Which radiographs the figures come from, as "test radiographs"."""
        return f"{self.about['side']} radiographs".strip()

    @property
    def by_class(self) -> list[str]:
        """The column of classes, where there is more than one to tell apart."""
        return [] if self.about["task"] == "binary" else ["class"]

    def table(self, name: str, caption: str, columns: list[str], **more: Any) -> Table | None:
        return table(caption, self.evaluation.tables.get(name), columns, **more)

    def picture(self, name: str, caption: str) -> Picture | None:
        svg = self.evaluation.figures.get(name)
        return Picture(caption, svg) if svg else None
