"""Everything that a report is written from."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cxrflow.audit.finding import FAIL
from cxrflow.audit.reuse import Reuse
from cxrflow.data.splits import VALIDATION
from cxrflow.evaluation.makeup import ALL
from cxrflow.evaluation.results import Evaluation
from cxrflow.records import Record
from cxrflow.report.blocks import Block, Picture, Table, table

NOTICE = "For research use. Not a medical device."


@dataclass(frozen=True)
class Facts:
    """Only a study has more than a title and an evaluation."""

    title: str
    evaluation: Evaluation
    figures: dict[str, str] = field(default_factory=dict)
    """The evaluation's figures as SVG, by name, from `draw_figures`."""
    flow: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    tuned: dict[str, Any] = field(default_factory=dict)
    crop: dict[str, Any] = field(default_factory=dict)
    registered: dict[str, Any] = field(default_factory=dict)
    promotion: dict[str, Any] = field(default_factory=dict)
    localization: list[Block] = field(default_factory=list)
    maps: pd.DataFrame | None = None
    """Each heat map's method, threshold and validation_map, as text; the served one first."""
    agreement: list[Block] = field(default_factory=list)
    audits: list[dict[str, Any]] = field(default_factory=list)
    """Each audit's `Finding`, as a dict."""
    shortcuts: pd.DataFrame | None = None
    reuse: Reuse | None = None
    internal: Evaluation | None = None
    """In an external validation, the model's evaluation on its own test set."""
    params: dict[str, Any] = field(default_factory=dict)
    """The study's params. They hold paths, so they are never shown whole."""
    records: list[Record] = field(default_factory=list)
    """Every job that ran: the U-Net, the search's trials and the networks."""
    ensembles: list[dict[str, Any]] = field(default_factory=list)
    """The candidate ensembles, each with its name, rule, members and weights."""
    digests: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)

    @property
    def about(self) -> dict[str, Any]:
        return self.evaluation.about

    @property
    def sealed(self) -> bool:
        return self.about["split"] == VALIDATION

    @property
    def external(self) -> bool:
        return self.about["split"] == "external"

    @property
    def failed(self) -> list[dict[str, Any]]:
        return [audit for audit in self.audits if audit["verdict"] == FAIL]

    @property
    def served(self) -> dict[str, Any] | None:
        return next((one for one in self.ensembles if one["name"] == self.about["served"]), None)

    @property
    def splits(self) -> list[dict[str, Any]]:
        """The counts in each split that has any radiograph."""
        rows = self.evaluation.tables["cohort"].to_dict("records")
        return [row for row in rows if row["class"] == ALL and int(row["images"])]

    def jobs(self, *kinds: str) -> list[Record]:
        return [record for record in self.records if record.params["kind"] in kinds]

    @property
    def radiographs(self) -> str:
        """Which radiographs the figures come from, as "test radiographs"."""
        return f"{self.about['split']} radiographs".strip()

    @property
    def by_class(self) -> list[str]:
        """The column of classes, where there is more than one to tell apart."""
        return [] if self.about["task"] == "binary" else ["class"]

    def table(self, name: str, caption: str, columns: list[str], **more: Any) -> Table | None:
        return table(caption, self.evaluation.tables.get(name), columns, **more)

    def picture(self, name: str, caption: str) -> Picture | None:
        svg = self.figures.get(name)
        return Picture(caption, svg) if svg else None
