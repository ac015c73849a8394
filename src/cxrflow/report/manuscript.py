"""The report's figures, tables, captions and methods, as files for a manuscript."""

import re
from collections import Counter
from itertools import chain
from pathlib import Path

import pandas as pd

from cxrflow.atomic import write_text, writing
from cxrflow.data.sheets.table import write_table
from cxrflow.report.blocks import Picture, Table
from cxrflow.report.facts import Facts
from cxrflow.report.methods import methods
from cxrflow.report.page import numbered
from cxrflow.report.sections import sections_of


def write_manuscript(facts: Facts, folder: Path) -> None:
    captions = []
    with writing(folder) as scratch:
        for block, number in chain(*numbered(sections_of(facts)).values()):
            if isinstance(block, Picture):
                write_text(scratch / f"figure-{number:02}-{_slug(block.caption)}.svg", block.svg)
                captions.append(f"Figure {number}. {block.caption}")
            elif isinstance(block, Table):
                write_table(
                    _frame(block), scratch / f"table-{number:02}-{_slug(block.caption)}.csv"
                )
                captions.append(f"Table {number}. {block.caption}. {block.note}")
        write_text(scratch / "captions.txt", "\n\n".join(map(_line, captions)) + "\n")
        write_text(scratch / "methods.txt", _line(methods(facts)) + "\n")


def _slug(caption: str) -> str:
    """The caption's first words. It may hold a user's text, so only letters and digits pass."""
    clause = re.split(r"[.,:(]", caption.lower().replace("'", ""))[0]
    return "-".join(re.findall(r"[a-z0-9]+", clause)[:6])[:50].rstrip("-") or "untitled"


def _line(text: str) -> str:
    return " ".join(text.split())


def _frame(table: Table) -> pd.DataFrame:
    uses, header = Counter[str](), []
    for name in map(_line, table.header):  # A class may be named like another column.
        uses[name] += 1
        header.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    # To a spreadsheet, a figure with a plus sign before it and an interval after it is a formula.
    rows = [
        [_line(c if place in table.labels else c.removeprefix("+")) for place, c in enumerate(row)]
        for row in table.rows
    ]
    return pd.DataFrame(rows, columns=header)
