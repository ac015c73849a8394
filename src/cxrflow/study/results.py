"""What the stages after `ensemble` read of its results."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cxrflow.atomic import read_json
from cxrflow.code_digest import code_digest, code_version
from cxrflow.data.cohort.phases import PhaseData, read_phase
from cxrflow.data.splits import Split
from cxrflow.digest import digest, digest_files
from cxrflow.errors import InputError
from cxrflow.evaluation.decision import Decision
from cxrflow.evaluation.predictions import as_served, unscored
from cxrflow.evaluation.results import ABOUT
from cxrflow.evaluation.scored import Scored
from cxrflow.models.contents import DECISION
from cxrflow.study.layout import Study
from cxrflow.training.predictions import scores_by_fold

LEADING = "Validation_AUC"
"""A copy in metrics.json. `dvc metrics diff` sorts by name, so it comes before any test figure."""


def read_last_phase(study: Study) -> PhaseData:
    return read_phase(study.phase_file(study.params.phases[-1].name))


def read_served(study: Study, split: Split) -> Scored:
    """One split of the last phase, with the served ensemble's calibrated scores and calls.

    With folds, the validation data have out-of-fold scores, and the other folds' thresholds.
    """
    radiographs = unscored(read_last_phase(study).of_split(split), study.params.evaluate)
    raw = read_raw_scores(study, radiographs.rows.file_hash)
    return as_served(raw, read_decision(study), radiographs)


def read_raw_scores(study: Study, file_hashes: ArrayLike) -> np.ndarray:
    """The served ensemble's (radiographs, classes) scores, before calibration.

    With folds, these are out-of-fold scores; of test radiographs, (folds, radiographs, classes).
    """
    served = read_json(study.candidates)["served"]
    predictions = pd.read_parquet(study.scores, filters=[("model", "==", served)])
    scores = scores_by_fold(predictions, served, file_hashes, read_decision(study).classes)
    return scores if len(scores) > 1 and not np.isnan(scores).any() else np.nanmean(scores, axis=0)


def read_features(study: Study) -> pd.DataFrame:
    """The best member's deepest features by file hash, for a sample of each held-out split."""
    with np.load(study.features) as stored:
        return pd.DataFrame(stored["features"], stored["file_hash"])


def read_decision(study: Study) -> Decision:
    return Decision.model_validate(read_json(study.model / DECISION))


def digests(study: Study) -> dict[str, str]:
    """Of the split and the code behind the results, for MLflow and the report alike."""
    code = digest(code_version(), code_digest("cxrflow.stages.ensemble"))
    return {"split": digest_files(study.split), "code": code}


def results_mark(study: Study) -> str:
    return digest(*map(digest_files, (study.split, study.model, study.metrics, study.heat)))


def params_mark(study: Study) -> str:
    """Of the params that the report describes."""
    return digest(study.params.model_dump_json(exclude={"gate", "compute"}))


def is_audited(study: Study) -> bool:
    """Whether the audits are of the results on disk. Results of version 0.3.0 must be rebuilt."""
    built = (study.scores, study.agreement / ABOUT, study.audited)
    return all(map(Path.exists, built)) and read_json(study.audited) == results_mark(study)


def require_audited(study: Study) -> None:
    """A run that stopped half way must not lend one model another's audits."""
    if not is_audited(study):
        raise InputError(
            "no_model",
            f"{study.params.name} is not built and audited yet. Run `dvc repro`; in a clone, "
            "`dvc pull` first.",
        )
