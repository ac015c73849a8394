"""What a search found, read from its trials' records."""

from typing import Any

from cxrflow.records import Record


def summarise(records: list[Record]) -> dict[str, Any]:
    """By backbone, the trials and the settings of the one with the lowest validation loss."""
    summary: dict[str, Any] = {}
    for record in records:
        summary.setdefault(record.params["backbone"], {"trials": []})["trials"].append(
            {
                "number": record.params["trial"],
                "state": record.params["state"],
                "params": record.params["searched"],
                "validation_loss": record.metrics["loss_validation"],
            }
        )
    for found in summary.values():
        found["best"] = min(found["trials"], key=lambda trial: trial["validation_loss"])["params"]
    return summary
