"""The report's figures, in MLflow."""

from collections.abc import Mapping

from cxrflow.tracking.registry import EVALUATION, find
from cxrflow.tracking.store import Tracker


def log_figures(tracker: Tracker, uri: str, figures: Mapping[str, str]) -> None:
    """Add SVG figures, by name, to the run of a registered ensemble's latest evaluation."""
    version = find(tracker.client, uri)
    run_id = version.tags.get(EVALUATION) or str(version.run_id)
    for name, svg in figures.items():
        tracker.client.log_text(run_id, svg, f"{name}.svg")
