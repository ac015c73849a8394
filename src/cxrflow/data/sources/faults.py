"""Rows that contradict each other, and the stop when too many rows are at fault."""

from pathlib import Path

import pandas as pd

from cxrflow.data.sheets.causes import EXPECTED, exclude
from cxrflow.data.sources.shared_ids import CHOICES
from cxrflow.errors import InputError

ROWS_SHOWN = 5


def exclude_contradictions(rows: pd.DataFrame, where: Path) -> None:
    """Either of two contradictory rows may be wrong, so both go. Of repeats, one stays."""
    for same, column, cause, what in (
        ("path", "label", "conflicting_labels", "labels"),
        ("path", "patient_id", "conflicting_patients", "patient ids"),
        ("file_hash", "label", "conflicting_labels", "labels"),
    ):
        known = rows[rows[same].ne("") & rows[column].ne("") & rows["excluded"].ne("other_file")]
        differing = known[known.groupby(same)[column].transform("nunique") > 1]
        exclude_groups(
            rows, differing, same, column, cause, f"{where}: one radiograph has two {what}"
        )
    files = rows[rows["path"].ne("") & rows["excluded"].eq("")]
    # The copy that stays is one with a label.
    files = files.iloc[files["label"].eq("").argsort(kind="stable")]
    first = files.groupby("path")["row"].transform("first").astype(str)
    detail = (f"{where}, row " + files["row"].astype(str) + ": " + files["listed_as"]) + (
        " is also in row " + first + ". Remove one."
    )
    again = files.duplicated("path").reindex(rows.index, fill_value=False)
    exclude(rows, again, "repeated_row", detail)
    named = rows[rows["excluded"].eq("")]
    shared = named[named.duplicated("image_id", keep=False)]
    exclude_groups(
        rows, shared, "image_id", "image_id", "repeated_id", f"{where}: two radiographs have one id"
    )


def exclude_groups(
    rows: pd.DataFrame, among: pd.DataFrame, same: str, column: str, cause: str, problem: str
) -> None:
    """Exclude the rows `among`, with one sentence for each group that has the `same` value."""
    told: dict[str, list[str]] = {}
    for key, name, row, value in among[[same, "listed_as", "row", column]].to_numpy():
        place = name if pd.isna(row) else f"{name}, row {row}"
        told.setdefault(key, []).append(f'"{value}" ({place})')
    details = {
        key: f"{problem}: {' and '.join(items[:ROWS_SHOWN])}." for key, items in told.items()
    }
    which = pd.Series(rows.index.isin(among.index), rows.index)
    exclude(rows, which, cause, among[same].map(details).astype(str))


def fault_rows(manifest: pd.DataFrame) -> pd.DataFrame:
    at_fault = manifest[~manifest["excluded"].isin(["", *EXPECTED])]
    return at_fault.sort_values(["source", "row"], kind="stable")


def require_usable(manifest: pd.DataFrame, max_excluded: float, listing: Path | str) -> None:
    """Stop if one id is two people's, or a source has nothing usable or too many faults."""
    if len(shared := manifest["detail"][manifest["excluded"].eq("shared_id")].unique()):
        first = "".join(f"\n  {told.removesuffix(f' {CHOICES}')}" for told in shared[:ROWS_SHOWN])
        raise InputError(
            "shared_id",
            f"Patient ids that seem to be more than one person's: {len(shared):,}.{first}\n"
            f"All are in {listing}. {CHOICES}",
        )
    for name, rows in manifest.groupby("source"):
        faults, usable = fault_rows(rows), int(rows["excluded"].eq("").sum())
        share = len(faults) / max(len(faults) + usable, 1)
        if usable and share <= max_excluded:
            continue
        shown = rows if faults.empty else faults
        first = "".join(f"\n  {detail}" for detail in shown["detail"].unique()[:ROWS_SHOWN])
        if not usable:
            cause = "no_patient" if faults["excluded"].eq("no_patient").any() else "nothing_usable"
            raise InputError(
                cause, f'Source "{name}" has no usable radiograph.{first}\nAll are in {listing}.'
            )
        raise InputError(
            "too_many_faults",
            f'Source "{name}": {len(faults):,} of {len(faults) + usable:,} rows ({share:.1%}) are '
            f"unreadable or contradictory, and data.max_excluded is {max_excluded:g}.{first}\n"
            f"All are in {listing}. Mend them, or raise data.max_excluded to go on without them.",
        )
