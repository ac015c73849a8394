"""An evaluation's results, as they are stored. Reading them needs no plotting library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cxrflow.atomic import read_json, write_json, write_text, writing
from cxrflow.data.sheets.table import read_table, write_table


@dataclass(frozen=True)
class Evaluation:
    """Holds counts and figures, and no id. A table or figure with nothing to show is absent."""

    about: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    figures: dict[str, str]

    def save(self, folder: Path) -> None:
        with writing(folder) as scratch:
            write_json(scratch / "about.json", self.about)
            for name, table in self.tables.items():
                write_table(table, scratch / f"{name}.csv")
            for name, svg in self.figures.items():
                write_text(scratch / f"{name}.svg", svg)

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = read_json(folder / "about.json")
        tables = {path.stem: read_table(path) for path in sorted(folder.glob("*.csv"))}
        if "side" in about:  # Version 0.3.0's word for the split.
            about["split"] = about.pop("side")
            tables = {name: t.rename(columns={"side": "split"}) for name, t in tables.items()}
        figures = {path.stem: path.read_text("utf-8") for path in sorted(folder.glob("*.svg"))}
        return cls(about, tables, figures)
