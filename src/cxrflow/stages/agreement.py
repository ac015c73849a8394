"""Score each reader, and the served ensemble, against the readers' consensus."""

import pandas as pd

from cxrflow.evaluation.results import Evaluation
from cxrflow.log import log
from cxrflow.study.layout import Study


def run(study: Study) -> None:
    settings = study.params.localize
    if not settings.boxes:
        return Evaluation().save(study.agreement)

    from cxrflow.localization.detections import agreement_of, kappa_metrics
    from cxrflow.report.summaries import agreement_summary

    if not (result := agreement_of(pd.read_parquet(study.detections), pooled=settings.pooled)):
        return Evaluation().save(study.agreement)
    # The localize stage has the model's precision.
    tables = {name: result.tables[name] for name in ("agreement", "staple")}
    Evaluation(result.about | {"metrics": kappa_metrics(result)}, tables).save(study.agreement)
    log.info("\n".join([*agreement_summary(result.about, tables), "Wrote out/agreement."]))
