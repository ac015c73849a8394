"""A stage's part of the report, saved with its tables and figures for MLflow to show."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from cxrflow.atomic import read_json, write_json, write_text, writing
from cxrflow.data.sheets.table import write_table
from cxrflow.report.blocks import Block, Heading, Picture, Table

FILE = "chapter.json"


def write_chapter(
    folder: Path,
    blocks: Iterable[Block] = (),
    tables: Mapping[str, pd.DataFrame] | None = None,
    metrics: Mapping[str, float] | None = None,
) -> None:
    with writing(folder) as scratch:
        saved: list[object] = []
        for number, block in enumerate(filter(None, blocks), 1):
            if isinstance(block, Picture):
                write_text(scratch / f"figure-{number}.svg", block.svg)
                saved.append({"caption": block.caption, "file": f"figure-{number}.svg"})
            elif isinstance(block, Table):
                saved.append(asdict(block) | {"labels": list(block.labels)})
            else:
                saved.append(asdict(block) if isinstance(block, Heading) else block)
        for name, table in (tables or {}).items():
            write_table(table, scratch / f"{name}.csv")
        known = {name: value for name, value in (metrics or {}).items() if pd.notna(value)}
        write_json(scratch / FILE, {"metrics": known, "blocks": saved})


def read_metrics(folder: Path) -> dict[str, float]:
    return read_json(folder / FILE)["metrics"]


def read_blocks(folder: Path) -> list[Block]:
    def block(saved: str | dict) -> Block:
        if isinstance(saved, str):
            return saved
        if "file" in saved:
            return Picture(saved["caption"], (folder / saved["file"]).read_text("utf-8"))
        return Table(**saved) if "rows" in saved else Heading(**saved)

    return [block(saved) for saved in read_json(folder / FILE)["blocks"]]
