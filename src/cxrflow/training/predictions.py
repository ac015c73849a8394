"""The table of predictions, which carries raw scores from training to the report.

It has a row for each model, fold and radiograph, and a column of scores for each class. A
radiograph is named by its file's hash. A class outside a model's phase is NaN.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cxrflow.errors import InputError
from cxrflow.stats.auc import macro_auc
from cxrflow.stats.likelihood import log_loss

KEY = ["model", "fold", "file_hash"]
ONLY_FOLD = 0
"""The fold of every row, in a study with one validation set."""
PREDICTIONS, FEATURES = "predictions.parquet", "features.npz"


def prediction_rows(
    model: str, file_hashes: ArrayLike, scores: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    """One model's (radiographs, classes) scores as rows of the table."""
    key = pd.MultiIndex.from_product([[model], [ONLY_FOLD], np.asarray(file_hashes)], names=KEY)
    return pd.DataFrame(scores, key, _columns(classes))[~key.duplicated()]


def scores_of(
    predictions: pd.DataFrame, model: str, file_hashes: ArrayLike, classes: Sequence[str]
) -> np.ndarray:
    """One model's (radiographs, classes) scores, in the order of `file_hashes`."""
    own = predictions[predictions.index.isin([model], level="model")]
    rows = own.index.get_level_values("file_hash").get_indexer(np.asarray(file_hashes))
    if (rows < 0).any() or not set(_columns(classes)) <= set(own.columns):
        raise InputError(
            "stale_scores", f"The scores of {model} are from another split. Run `dvc repro`."
        )
    return np.ascontiguousarray(own[_columns(classes)].to_numpy()[rows])


def validation_metrics(
    scores: np.ndarray, targets: np.ndarray, patients: ArrayLike, task: str
) -> dict[str, float]:
    """The AUC with its 95% limits, and the log loss, of (radiographs, classes) scores."""
    counted = slice(-1 if task == "binary" else 0, None)
    auc = macro_auc(targets[:, counted], scores[:, counted], patients=patients)
    return {
        "auc_validation": auc.value,
        "auc_validation_low": auc.low,
        "auc_validation_high": auc.high,
        "loss_validation": log_loss(scores, targets, task),
    }


def _columns(classes: Sequence[str]) -> list[str]:
    return [f"score_{name}" for name in classes]
