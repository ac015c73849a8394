"""What the stages after `ensemble` read of its results."""

import numpy as np

from cxrflow.atomic import read_json
from cxrflow.code_digest import code_digest, code_version
from cxrflow.data.cohort.phases import read_phase
from cxrflow.digest import digest, digest_files
from cxrflow.errors import InputError
from cxrflow.evaluation.decision import Decision
from cxrflow.evaluation.phase_scores import PhaseScores
from cxrflow.models.contents import DECISION
from cxrflow.study.layout import Study

LEADING = "Validation_AUC"
"""A copy in metrics.json. `dvc metrics diff` sorts by name, so it comes before any test figure."""


def phase_scores(study: Study, name: str) -> PhaseScores:
    with np.load(study.scores / f"{name}.npz") as arrays:
        data = read_phase(study.phase_file(name))
        return PhaseScores(data, dict(arrays), study.params.evaluate)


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
    return study.audited.exists() and read_json(study.audited) == results_mark(study)


def require_audited(study: Study) -> None:
    """A run that stopped half way must not lend one model another's audits."""
    if not is_audited(study):
        raise InputError(
            "no_model",
            f"{study.params.name} is not built and audited yet. Run `dvc repro`; in a clone, "
            "`dvc pull` first.",
        )
