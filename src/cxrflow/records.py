"""What a job or an evaluation leaves behind. MLflow is filled from these, so they hold no ids."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cxrflow.atomic import read_json, remove, write_json
from cxrflow.digest import LENGTH


@dataclass(frozen=True)
class Record:
    name: str
    params: dict[str, Any]
    metrics: dict[str, float]
    curves: list[dict[str, float]] = field(default_factory=list)
    key: str = ""
    """The job's key: its settings, data, parent and code."""
    parent_key: str = ""
    folder: str = ""
    """Where the job's files are, within its stage's folder."""


def write_records(folder: Path, records: list[Record]) -> None:
    write_json(folder / "records.json", [asdict(record) for record in records])


def read_records(folder: Path) -> list[Record]:
    return [Record(**fields) for fields in read_json(folder / "records.json")]


def prune(root: Path, records: list[Record]) -> None:
    """Remove the folders of jobs that are no longer listed, and what killed runs left."""
    listed = {record.folder for record in records}
    jobs = root.glob(f"*-{'[0-9a-f]' * LENGTH}/")
    for path in [*jobs, *root.rglob(".*.partial.*")]:
        if path.name not in listed:
            remove(path)


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys joined by underscores; an estimate's `value` takes the estimate's own name."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = prefix if key == "value" else f"{prefix}_{key}".removeprefix("_")
        flat |= flatten(value, name) if isinstance(value, dict) else {name: value}
    return flat
