"""Fixtures of scores, and what outside tools and the papers compute from them."""

import json

import numpy as np
import pandas as pd
import pytest

from cxrflow.evaluation.files.score_file import read_predictions
from cxrflow.evaluation.scored import Scored
from cxrflow.evaluation.settings import EvaluateSettings


@pytest.fixture(scope="session")
def expected(shared):
    return json.loads((shared / "reference" / "expected.json").read_text())


@pytest.fixture(scope="session")
def papers(shared):
    return json.loads((shared / "reference" / "papers.json").read_text())


@pytest.fixture(scope="session")
def read_reference(shared):
    def read(name="predictions.csv"):
        path = shared / "reference" / name
        return read_predictions(path, EvaluateSettings(), thresholds=(0.4, 0.5, 0.6))

    return read


@pytest.fixture(scope="session", params=["", "_small", "_perfect", "_mixed"])
def reference(request, read_reference, expected):
    """A reference table, its second score, and what outside tools compute from them."""
    name = f"predictions{request.param}.csv"
    scored, others = read_reference(name)
    return scored, others["score_b"][:, 0], expected["predictions"][name]


@pytest.fixture(scope="session")
def binary():
    def make(truth, scores, patients=None, settings=None, **columns):
        truth, scores = np.array(truth, bool)[:, None], np.array(scores, float)[:, None]
        patients = np.arange(len(truth)) if patients is None else np.array(patients)
        rows = pd.DataFrame(columns, index=range(len(truth)))
        settings = EvaluateSettings(**(settings or {}))
        calls = {"half": scores >= 0.5}
        return Scored("binary", ("no", "yes"), truth, scores, patients, rows, calls, settings)

    return make
