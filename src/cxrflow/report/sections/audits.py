"""The audits, the shortcuts that they measured, and the gate's checks."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cxrflow.audit.finding import FAIL
from cxrflow.report.blocks import Block, Table, plain, table
from cxrflow.report.facts import Facts

SHORTCUTS = {
    "metadata": "The label from metadata alone, with no pixels",
    "lungs_hidden": "The label with the lungs hidden",
}


def findings(facts: Facts) -> Iterator[Block]:
    yield _findings("Audits for leaks and shortcuts", "Audit", facts.audits)


def gate(facts: Facts) -> Iterator[Block]:
    yield _findings("Checks before promotion", "Check", facts.promotion.get("checks", []))
    history = facts.promotion.get("history", [])
    yield plain("The study's history", ("Day (UTC)", "What happened"), history)


def shortcuts(facts: Facts) -> Iterator[Block]:
    if (rows := facts.shortcuts) is None:
        return
    rows = rows.assign(
        fails=rows["verdict"].eq(FAIL),
        strength=pd.to_numeric(rows["auc"], errors="coerce"),
        shortcut=rows["variable"].str.replace("_", " "),
    )
    worst = rows.sort_values(["fails", "strength"], ascending=False, kind="stable")
    worst = worst.drop_duplicates(["audit", "variable"])
    note = (
        "An AUC of 0.5 is chance. A model that reads the lungs keeps its AUC within the "
        "shortcut's strata; n/a means that no stratum holds both classes."
    )
    if facts.by_class:
        note += " Each row is the shortcut's worst class: one that fails, or else the highest AUC."
    for audit, caption in SHORTCUTS.items():
        yield table(
            caption,
            worst[worst["audit"] == audit],
            ["shortcut", *facts.by_class, "auc", "model_auc", "within", "verdict"],
            note=note,
            headings={"auc": "Its AUC alone"},
            always=["within"],
        )


def _findings(caption: str, kind: str, found: Sequence[dict[str, Any]]) -> Table | None:
    keys = ["title", "verdict", "figure", *["advice"] * any(one["advice"] for one in found)]
    header = [kind, "Verdict", "What was measured", "What to do"][: len(keys)]
    rows = [[" ".join(one[key].split()) for key in keys] for one in found]
    return Table(caption, header, rows, range(len(keys))) if rows else None
