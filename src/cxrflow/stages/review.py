"""Rank the labels in doubt, and show the most confident mistakes."""

from cxrflow.data.splits import TEST
from cxrflow.log import log
from cxrflow.models.predictor import Predictor
from cxrflow.study.layout import Study
from cxrflow.study.review import review_test, review_validation


def run(study: Study) -> None:
    predictor = Predictor(study.model)
    doubtful = review_validation(study, predictor)
    if study.params.reported_split == TEST:
        review_test(study, predictor)
    log.info(f"Labels worth a second look: {doubtful:,}. Open {study.review / 'index.html'}")
