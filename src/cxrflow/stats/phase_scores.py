"""A study's stored scores, as the statistics take them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cxrflow.data.phases import PhaseData
from cxrflow.errors import InputError
from cxrflow.stats import decision as rules
from cxrflow.stats.comparison import rescored
from cxrflow.stats.scored import MOST_LIKELY, Scored, likeliest, number_patients
from cxrflow.stats.settings import EvaluateSettings


class PhaseScores:
    """One phase's radiographs, and each model's raw scores on its validation and test sides."""

    def __init__(
        self, data: PhaseData, arrays: Mapping[str, NDArray], settings: EvaluateSettings
    ) -> None:
        self.data, self._arrays, self._settings = data, arrays, settings
        self._places = {}
        for side in ("validation", "test"):
            ids = data.side(side).rows["image_id"]
            self._places[side] = pd.Index(arrays["image_id"]).get_indexer(ids)
            if (self._places[side] < 0).any():
                raise InputError(
                    "stale_scores",
                    f"The scores of phase {data.name} are of another split. Run `dvc repro`.",
                )

    def array(self, name: str, side: str) -> NDArray:
        return self._arrays[name][self._places[side]]

    def unscored(self, side: str | None = None) -> Scored:
        data = self.data.side(side) if side else self.data
        truth, patients = rules.scored(data.targets, data.task), number_patients(data.rows)
        blank = np.zeros(truth.shape)
        return Scored(
            data.task, data.classes, truth, blank, patients, data.rows, {}, self._settings
        )

    def served(self, decision: rules.Decision, side: str) -> Scored:
        raw = self.array("served", side)
        scores, calls = decision.scores(raw), decision.calls(raw)
        if decision.task == "multiclass":
            calls[MOST_LIKELY] = likeliest(scores, decision.task)
        return replace(self.unscored(side), scores=scores, calls=calls)

    def models(self, names: Sequence[str], side: str) -> dict[str, Scored]:
        base = self.unscored(side)
        raw = {name: rules.scored(self.array(name, side), base.task) for name in names}
        return {name: rescored(base, raw[name].astype(np.float64)) for name in names}
