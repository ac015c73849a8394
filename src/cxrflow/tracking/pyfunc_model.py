"""The script that MLflow stores with a model, in place of a pickle."""

import base64
from functools import cached_property
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import pandas as pd
from mlflow import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from cxrflow.errors import InputError
from cxrflow.models.contents import BATCH
from cxrflow.serving import Radiograph, Scorer


class RadiographModel(PythonModel):
    """Takes a column `image` of files' bytes. Never paths: a server must not read its own disk."""

    _skip_type_hint_validation = True

    def load_context(self, context: PythonModelContext) -> None:
        self.folder, self.loading = Path(context.artifacts["model"]), Lock()

    @cached_property
    def scorer(self) -> Scorer:
        """Built at the first request: registering a model loads this class, and needs no torch."""
        return Scorer(self.folder)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        with self.loading:
            scorer = self.scorer
        radiographs = (_read(scorer, row, image) for row, image in enumerate(model_input["image"]))
        parts = [scorer(batch) for batch in iter(lambda: list(islice(radiographs, BATCH)), [])]
        return pd.concat(parts, ignore_index=True) if parts else scorer.outputs.example()[:0]


def _read(scorer: Scorer, row: int, image: bytes | str) -> Radiograph:
    try:
        return scorer.read(base64.b64decode(image) if isinstance(image, str) else bytes(image))
    except (InputError, ValueError) as error:
        raise MlflowException.invalid_parameter_value(f"image {row}: {error}") from None


set_model(RadiographModel())
