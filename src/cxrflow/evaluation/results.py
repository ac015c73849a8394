"""An evaluation's results, as they are stored: of scores, of heat maps or of readers' agreement."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.data.sheets.table import read_table, write_table

ABOUT, TYPES = "about.json", "types.json"


@dataclass(frozen=True)
class Evaluation:
    """Holds counts and estimates, and no id. A table with no rows is absent."""

    about: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        """Write each table as CSV, with the types that tell a number from a name such as "1"."""
        types = {
            name: table.select_dtypes(["number", "bool"]).dtypes.map(str).to_dict()
            for name, table in self.tables.items()
        }
        with writing(folder) as scratch:
            write_json(scratch / ABOUT, self.about)
            write_json(scratch / TYPES, types)
            for name, table in self.tables.items():
                write_table(table, scratch / f"{name}.csv")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What `save` wrote. Version 0.3.0 stored no types, so its tables load as text."""
        about = read_json(folder / ABOUT)
        tables = {path.stem: read_table(path) for path in sorted(folder.glob("*.csv"))}
        if "side" in about:  # Version 0.3.0's word for the split.
            about["split"] = about.pop("side")
            tables = {name: t.rename(columns={"side": "split"}) for name, t in tables.items()}
        types = read_json(folder / TYPES) if (folder / TYPES).exists() else {}
        return cls(about, {name: _typed(t, types.get(name, {})) for name, t in tables.items()})


def as_json(tables: Mapping[str, pd.DataFrame]) -> dict[str, list[dict[str, Any]]]:
    """The rows of each table that is not only for a figure, with None for NaN."""
    return {
        name: json.loads(table.to_json(orient="records", double_precision=15))
        for name, table in tables.items()
        if not name.startswith("plot_")
    }


def _typed(text: pd.DataFrame, types: Mapping[str, str]) -> pd.DataFrame:
    columns = {
        name: text[name].eq("True")
        if kind == "bool"
        else text[name].replace("", "nan").astype(kind)
        for name, kind in types.items()
    }
    return text.assign(**columns).reset_index(drop=True)
