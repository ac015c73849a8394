"""Metadata only: how well the label can be predicted without the image."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from cxrflow.audit.finding import NOT_CHECKED, Outcome
from cxrflow.audit.inputs import AuditInputs, probe_scores, sample
from cxrflow.audit.shortcuts import Shortcut, measure_shortcut, shortcut_outcome
from cxrflow.evaluation.scored import Scored

VARIABLES = {
    "source": "source",
    "vendor": "vendor",
    "site": "site",
    "view": "view",
    "age": "age",
    "sex": "sex",
    "study_date": "date",
    "kvp": "kVp",
    "mas": "mAs",
    "device": "device",
    "width": "image width",
    "height": "image height",
    "aspect": "image shape",
    "file_format": "file format",
}
TOGETHER = "all metadata together"
MAX_LEVELS, BANDS = 50, 8
MAX_PROBE_TRAIN = 20_000


def audit_metadata(inputs: AuditInputs) -> Outcome:
    scored = inputs.scored
    probe_train = inputs.probe_train and sample(inputs.probe_train, MAX_PROBE_TRAIN)
    table = _variables(scored, probe_train)
    if table.empty:
        figure = "Every radiograph has the same metadata, or none."
        advice = "Add vendor, site, view, age and sex to the label sheet."
        return Outcome(NOT_CHECKED, figure, advice)
    shortcuts: list[Shortcut] = []
    features = []
    for column, values in table.items():
        strata = _strata(values)
        predicted = probe_scores(_rates, strata, scored, probe_train)
        shortcuts += measure_shortcut(
            scored, f"{VARIABLES[str(column)]} alone", predicted, strata[: len(predicted)]
        )
        numeric = values.dtype == float
        features.append(values.fillna(-1e9) if numeric else pd.get_dummies(strata))
    if len(features) > 1:
        predicted = probe_scores(
            _forest, np.column_stack(features).astype(np.float32), scored, probe_train
        )
        shortcuts += measure_shortcut(scored, TOGETHER, predicted)
    # One variable that fails says more than all of them together.
    single = [one for one in shortcuts if one.variable != TOGETHER and one.explains_result]
    advice = "Draw each class from the same sources, machines, views, ages and dates."
    return shortcut_outcome(shortcuts, advice, quote_from=single)


def _variables(scored: Scored, probe_train: Scored | None) -> pd.DataFrame:
    """The variables that vary. Missing counts as a value, since it too can predict a class."""
    rows = pd.concat([one.rows for one in (scored, probe_train) if one], ignore_index=True)
    dates = pd.to_datetime(rows["study_date"], format="%Y-%m-%d", errors="coerce")
    table = rows.assign(
        study_date=(dates - pd.Timestamp(0)).dt.days, aspect=rows["width"] / rows["height"]
    )[list(VARIABLES)]
    table = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    return table.loc[:, table.nunique(dropna=False) > 1]


def _strata(values: pd.Series) -> np.ndarray:
    if values.dtype == float and values.nunique() > BANDS:
        edges = values.quantile(np.linspace(0, 1, BANDS + 1)[1:-1]).unique()
        return np.where(values.isna(), 0, 1 + np.digitize(values, edges, right=True))
    common = values.value_counts(dropna=False).index[:MAX_LEVELS]
    return common.get_indexer(values) + 1


def _rates(strata: np.ndarray, truth: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """Each stratum's share of positives above the overall one, shrunk where it is small."""
    excess = pd.DataFrame(truth - truth.mean(axis=0)).groupby(strata)
    return excess.sum().div(excess.size() + 1, axis=0).reindex(unseen, fill_value=0).to_numpy()


def _forest(features: np.ndarray, truth: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    forest = RandomForestRegressor(60, min_samples_leaf=5, max_features=0.5, random_state=0)
    return forest.fit(features, truth.squeeze()).predict(unseen).reshape(len(unseen), -1)
