"""The table of calls that comes back from readers."""

from pathlib import Path

import pandas as pd

from cxrflow.data.sheets.table import read_table
from cxrflow.evaluation.files.columns import numbers, refuse, require, to_classes, to_flags
from cxrflow.evaluation.readers import ReaderAnswers, Readers
from cxrflow.evaluation.reading_set import BLIND, blind_name
from cxrflow.evaluation.scored import Scored

MOST_READERS = 100


def read_calls(path: Path, scored: Scored, known: pd.Series | None = None) -> Readers:
    """Each reader's calls and ratings on the scored radiographs.

    Rows for other `known` image ids are passed over; any other id is an error.
    """
    rows = read_table(path, expected=("image_id", "reader", "call", "rating"))
    require(rows, ["image_id", "reader", "rating" if "rating" in rows else "call"], path)
    ids, readers = pd.Index(scored.rows["image_id"]), rows["reader"]
    known = ids if known is None else known
    named = rows["image_id"]
    if named.str.startswith(BLIND).any():
        named = named.map({blind_name(one): one for one in known}).fillna(named)
    why = "is not among the radiographs. Mend the id or drop the row"
    refuse(rows["image_id"], ~named.isin(known), path, "unknown_image", why)
    refuse(readers, readers == "", path, "missing_id", "is blank. Say who read the radiograph")
    reader = pd.factorize(readers.str.casefold())[0]
    why = f"is one too many: the limit is {MOST_READERS} readers"
    refuse(readers, reader >= MOST_READERS, path, "too_large", why)
    again = pd.DataFrame({"image": named, "reader": reader}).duplicated()
    refuse(rows["image_id"], again, path, "repeated_row", "was read by this reader already")
    rows = rows.assign(position=ids.get_indexer(named), number=reader).query("position >= 0")
    answers = {
        own["reader"].iloc[0]: _answers(own.sort_values("position"), scored, path)
        for _, own in rows.groupby("number")
    }
    return dict(sorted(answers.items(), key=lambda item: (len(item[0]), item[0])))


def _answers(rows: pd.DataFrame, scored: Scored, path: Path) -> ReaderAnswers:
    calls = ratings = None
    if "rating" in rows and (rated := rows["rating"] != "").any():
        why = "is for a binary task. With several classes, name the class under call"
        refuse(rows["rating"], rated & (scored.task != "binary"), path, "unknown_label", why)
        ratings = numbers(rows["rating"], path)[:, None]
    cells = rows.get("call", pd.Series("", rows.index, name="call"))
    if ratings is None or (cells != "").any():
        refuse(cells, cells == "", path, "unknown_label", "is blank. Fill it in or drop the row")
        binary = scored.task == "binary"
        calls = (
            to_flags(cells, path, scored.classes)
            if binary
            else to_classes(cells, scored.classes, path)
        )
    return ReaderAnswers(rows["position"].to_numpy(), calls, ratings)
