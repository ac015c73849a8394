"""From chest radiographs and a label sheet to a registered model ensemble and a report."""

import importlib
import os
from typing import Any

# Nothing calls home. These libraries read their switches as they are imported.
os.environ.update(
    DVC_NO_ANALYTICS="1",
    GX_ANALYTICS_ENABLED="false",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    RAY_USAGE_STATS_ENABLED="0",
)

# Loaded on first use, so that `import cxrflow` pulls in neither pandas nor torch.
_EXPORTS = {
    "InputError": "cxrflow.errors",
    "auc": "cxrflow.stats.auc",
    "average_precision": "cxrflow.localization.precision",
    "compare_auc": "cxrflow.stats.auc",
    "open_study": "cxrflow.study.view",
    "read_boxes": "cxrflow.data.annotations",
    "read_manifest": "cxrflow.data.sheets.manifest",
    "read_radiograph": "cxrflow.data.radiograph",
    "staple": "cxrflow.localization.staple",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'cxrflow' has no attribute {name!r}")
    return getattr(importlib.import_module(_EXPORTS[name]), name)
