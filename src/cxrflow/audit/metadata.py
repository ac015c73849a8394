"""Metadata only: how well the label can be told with no pixels."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from cxrflow.audit.finding import NOT_CHECKED, Finding
from cxrflow.audit.inputs import AuditInputs, learn, sample
from cxrflow.audit.shortcuts import Shortcut, judge, measure
from cxrflow.evaluation.scored import Scored

NAME, TITLE = "metadata", "Metadata only"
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
MOST_LEVELS, BANDS = 50, 8
MOST_PROBE_TRAIN = 20_000


def audit_metadata(subject: AuditInputs) -> tuple[Finding, list[Shortcut]]:
    scored, probe_train = (
        subject.scored,
        subject.probe_train and sample(subject.probe_train, MOST_PROBE_TRAIN),
    )
    table = _variables(scored, probe_train)
    if table.empty:
        figure = "Every radiograph has the same metadata, or none."
        advice = "Add vendor, site, view, age and sex to the label sheet."
        return Finding(NAME, TITLE, NOT_CHECKED, figure, advice), []
    shortcuts: list[Shortcut] = []
    features = []
    for column, values in table.items():
        strata = _strata(values)
        guesses = learn(_rates, strata, scored, probe_train)
        shortcuts += measure(
            scored, f"{VARIABLES[str(column)]} alone", guesses, strata[: len(guesses)]
        )
        numeric = values.dtype == float
        features.append(values.fillna(-1e9) if numeric else pd.get_dummies(strata))
    if len(features) > 1:
        guesses = learn(_forest, np.column_stack(features).astype(np.float32), scored, probe_train)
        shortcuts += measure(scored, TOGETHER, guesses)
    # One variable that fails says more than all of them together.
    single = [one for one in shortcuts if one.variable != TOGETHER and one.accounts_for_it]
    advice = "Draw each class from the same sources, machines, views, ages and dates."
    return judge(NAME, TITLE, single or shortcuts, advice), shortcuts


def _variables(scored: Scored, probe_train: Scored | None) -> pd.DataFrame:
    """Those that vary. That a value is missing counts as a value: it too can mark a class."""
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
    common = values.value_counts(dropna=False).index[:MOST_LEVELS]
    return common.get_indexer(values) + 1


def _rates(strata: np.ndarray, truth: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Each stratum's share of positives above the overall one, shrunk where it is small."""
    excess = pd.DataFrame(truth - truth.mean(axis=0)).groupby(strata)
    return excess.sum().div(excess.size() + 1, axis=0).reindex(asked, fill_value=0).to_numpy()


def _forest(features: np.ndarray, truth: np.ndarray, asked: np.ndarray) -> np.ndarray:
    forest = RandomForestRegressor(60, min_samples_leaf=5, max_features=0.5, random_state=0)
    return forest.fit(features, truth.squeeze()).predict(asked).reshape(len(asked), -1)
