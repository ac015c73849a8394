"""A study's stored scores, as the statistics take them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cxrflow.data.cohort.phases import PhaseData
from cxrflow.data.sheets.table import column_name
from cxrflow.errors import InputError
from cxrflow.evaluation import decision as rules
from cxrflow.evaluation.comparison import rescored
from cxrflow.evaluation.decision import Decision
from cxrflow.evaluation.scored import MOST_LIKELY, Scored, likeliest, number_patients
from cxrflow.evaluation.settings import EvaluateSettings
from cxrflow.evaluation.subgroups import STANDARD


class PhaseScores:
    """One phase's radiographs, and each model's raw scores on its validation and test splits."""

    def __init__(
        self, data: PhaseData, arrays: Mapping[str, NDArray], settings: EvaluateSettings
    ) -> None:
        self.data, self._arrays, self._settings = data, arrays, settings
        self._places = {}
        for split in ("validation", "test"):
            ids = data.of_split(split).rows["image_id"]
            self._places[split] = pd.Index(arrays["image_id"]).get_indexer(ids)
            if (self._places[split] < 0).any():
                raise InputError(
                    "stale_scores",
                    f"The scores of phase {data.name} are of another split. Run `dvc repro`.",
                )

    def array(self, name: str, split: str) -> NDArray:
        return self._arrays[name][self._places[split]]

    def unscored(self, split: str | None = None) -> Scored:
        data = self.data.of_split(split) if split else self.data
        truth, patients = rules.scored(data.targets, data.task), number_patients(data.rows)
        blank = np.zeros(truth.shape)
        return Scored(
            data.task, data.classes, truth, blank, patients, data.rows, {}, self._settings
        )

    def served(self, decision: rules.Decision, split: str) -> Scored:
        raw = self.array("served", split)
        scores, calls = decision.scores(raw), decision.calls(raw)
        if decision.task == "multiclass":
            calls[MOST_LIKELY] = likeliest(scores, decision.task)
        return replace(self.unscored(split), scores=scores, calls=calls)

    def models(self, names: Sequence[str], split: str) -> dict[str, Scored]:
        base = self.unscored(split)
        raw = {name: rules.scored(self.array(name, split), base.task) for name in names}
        return {name: rescored(base, raw[name].astype(np.float64)) for name in names}


def prediction_table(
    phase: PhaseScores, decision: Decision, subgroups: list[str], *, sealed: bool
) -> pd.DataFrame:
    """The test radiographs, in the form that `cxrflow evaluate` reads; none if they are sealed."""
    test, count = phase.data.of_split("test"), 0 if sealed else None
    rows, named = test.rows[:count], [column_name(name) for name in subgroups]
    if missing := [name for name in named if name not in rows]:
        raise InputError(
            "missing_column",
            f'params.yaml: evaluate.subgroups names "{missing[0]}", but no label sheet has that '
            "column. Mend the name or remove it.",
        )
    table = rows[["image_id", "patient_id", "patient_group", "path"]].assign(
        label=rows["label"].replace("", "none")
    )
    if test.task == "binary":
        table = table.assign(label=test.targets[:count, -1].astype(int), **{"class": rows["label"]})
    table = table.join(decision.apply(phase.array("served", "test")[:count]))
    return table.join(rows[[n for n in dict.fromkeys([*STANDARD, *named]) if n not in table]])
