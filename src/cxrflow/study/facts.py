"""What the report and the model card are written from."""

from importlib.metadata import version

from cxrflow.atomic import read_json
from cxrflow.data.sheets.table import read_table
from cxrflow.data.splits import VALIDATION
from cxrflow.evaluation.results import Evaluation
from cxrflow.records import read_records
from cxrflow.report.facts import Facts
from cxrflow.study.layout import Study
from cxrflow.study.results import digests

LIBRARIES = ("cxrflow", "torch", "timm", "numpy", "scipy", "scikit-learn", "pydicom", "optuna")


def gather(study: Study) -> Facts:
    """What is known of the model before it is registered: all that its card needs."""
    models = read_json(study.candidates)["models"]
    metrics = read_json(study.metrics)
    folded = metrics.get("cross_validation")
    return Facts(
        title=study.params.name,
        evaluation=Evaluation.load(study.evaluation),
        flow=read_json(study.flow),
        checks=read_json(study.manifest_checks) + read_json(study.split_checks),
        tuned=read_json(study.tuned),
        crop=read_json(study.crop_summary),
        audits=read_json(study.findings),
        shortcuts=read_table(study.shortcuts) if study.shortcuts.exists() else None,
        cross_validation=metrics[VALIDATION] | folded if folded else {},
        params=study.params.model_dump(mode="json"),
        records=[r for job in (study.segment, study.tune, study.train) for r in read_records(job)],
        ensembles=[model for model in models if model["kind"] == "ensemble"],
        digests=digests(study),
        libraries={name: version(name) for name in LIBRARIES},
    )
