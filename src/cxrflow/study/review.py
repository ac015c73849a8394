"""The review stage's work: a table and a page for validation data, and for the test set."""

import pandas as pd

from cxrflow.atomic import read_json, write_text
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import TEST, VALIDATION
from cxrflow.data.store import ImageStore
from cxrflow.localization import heat
from cxrflow.localization.settings import MapChoice
from cxrflow.models.predictor import Predictor
from cxrflow.report.review import Case, mistakes_page, validation_page
from cxrflow.review.mistakes import each_label_in_turn, rank_labels, rank_mistakes
from cxrflow.study.layout import Study
from cxrflow.study.results import read_served

SHOWN = 12
"""Radiographs in each gallery."""


def review_validation(study: Study, predictor: Predictor) -> int:
    """Returns how many labels are likely wrong."""
    scored, folds = read_served(study, VALIDATION), bool(predictor.contents.folds)
    table = rank_labels(scored)
    doubtful = table[table.likely_wrong == 1]
    mistakes = table[(table.mistake == 1) & (table.likely_wrong == 0)]
    first, others = (
        _cases(study, predictor, shown, scored.rows)
        for shown in (doubtful[:SHOWN], each_label_in_turn(mistakes, SHOWN))
    )
    counts = {"images": len(table), "likely_wrong": len(doubtful), "mistakes": len(mistakes)}
    write_table(table, study.review / "labels.csv")
    write_text(study.review / "index.html", validation_page(first, others, counts, folds=folds))
    return len(doubtful)


def review_test(study: Study, predictor: Predictor) -> None:
    scored = read_served(study, TEST)
    table = rank_mistakes(scored)
    cases = _cases(study, predictor, each_label_in_turn(table, SHOWN), scored.rows)
    page = mistakes_page(cases, {"images": len(scored.rows), "mistakes": len(table)})
    write_table(table, study.review / "test-mistakes.csv")
    write_text(study.review / "test-mistakes.html", page)


def _cases(
    study: Study, predictor: Predictor, shown: pd.DataFrame, radiographs: pd.DataFrame
) -> list[Case]:
    """The `shown` rows with their heat maps: of a radiograph in a fold, by that fold's members."""
    contents, cases = predictor.contents, {}
    store, size = ImageStore(study.store, contents.stored_size), contents.stored_size
    method = MapChoice.model_validate(read_json(study.heat)).method
    for fold, rows in radiographs.iloc[shown.index].groupby("fold"):
        pixels = store.take(rows.file_hash.tolist())
        prediction = (predictor.of_fold(fold) if fold else predictor)(pixels)
        for at, (index, aspect) in enumerate((rows.width / rows.height).items()):
            row = shown.loc[index].to_dict()
            activations = [member.activations[at] for member in prediction.members]
            crop = heat.WHOLE if prediction.boxes is None else prediction.boxes[at] / size
            target = contents.classes.index(row["scored_class"])
            combined = heat.of_members(activations, method, target, contents.task, crop)
            cases[index] = Case(row, pixels[at], combined, aspect)
    return [cases[index] for index in shown.index]
