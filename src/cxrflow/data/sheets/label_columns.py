"""The stop when a second column could hold the label, and disagrees with the first."""

import re
from pathlib import Path

import pandas as pd

from cxrflow.data.sheets.spellings import to_labels
from cxrflow.data.sheets.vocabulary import NO, YES
from cxrflow.errors import InputError

_LAST_WORD = re.compile(r"final|consensus|adjudicat|correct|revis|updated|truth|gold|reference")
_LABEL_WORD = re.compile(r"label|class|diagnos|finding|result")


def require_one_label_column(table: pd.DataFrame, heading: str, path: Path) -> None:
    """Stop if another column uses the labels of the column `heading`, but in other rows.

    A column headed "label" yields only to one that claims the last word. Many columns hold yes,
    no or numbers, so these count only under a heading that speaks of a label.
    """
    labels = to_labels(table[heading], {})
    used = set(labels.unique()) - {""}
    are_codes = all(label in YES | NO or label.lstrip("-").isdigit() for label in used)
    for name in table.columns.drop(heading):
        could_be = heading != "label" and (not are_codes or _LABEL_WORD.search(name))
        if not (could_be or _LAST_WORD.search(name)) or table[name].nunique() > 10 * len(used):
            continue
        others = to_labels(table[name], {})
        others = others[others.ne("") & labels.ne("")]
        if others.isin(used).mean() > 0.5:
            for row in others.index[others.ne(labels[others.index])]:
                raise InputError(
                    "two_label_columns",
                    f"{path}, row {row}: the columns {heading} and {name} disagree. Say which is "
                    f"the label: --column label={heading} or --column label={name}; in a study, "
                    "`columns: {label: NAME}` under this source in params.yaml.",
                )
