"""The Great Expectations suites on the manifest and the split."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pydantic import ConfigDict, Field

from cxrflow.data.cohort.phases import PhaseData
from cxrflow.data.splits import SPLITS, VALIDATION
from cxrflow.errors import InputError
from cxrflow.section import Section
from cxrflow.suggestions import require_known

MOST_ROWS_NAMED = 20


class Expectation(Section):
    """One of Great Expectations' own, with its arguments beside `type`."""

    model_config = ConfigDict(extra="allow")
    type: str
    """Its name, such as expect_column_values_to_be_between."""


class ValidateSettings(Section):
    manifest: list[Expectation] = Field(default_factory=list)
    """Further expectations on the radiographs that pass the cohort rules, each a `type` and its
    arguments: {type: expect_column_values_to_be_between, column: age, max_value: 100}."""
    split: list[Expectation] = Field(default_factory=list)
    """Further expectations on the radiographs in use, which also have the column `split`."""


@dataclass(frozen=True)
class Check:
    words: str
    passed: bool
    unexpected: int
    found: str
    """What failed, with ids and cell values: for the console only."""

    def counts(self) -> dict[str, Any]:
        return {"check": self.words, "passed": self.passed, "unexpected": self.unexpected}


def _expect(what: str, column: str, **arguments: Any) -> Expectation:
    return Expectation(type=f"expect_column_{what}", **{"column": column, **arguments})


MANIFEST = {
    "Every radiograph has an id of its own": _expect("values_to_be_unique", "image_id"),
    "Every radiograph has a patient": _expect("values_to_not_be_null", "patient_id"),
    "Every radiograph has a label": _expect("values_to_not_be_null", "label"),
    "Every radiograph was decoded": _expect("values_to_not_be_null", "pixel_hash"),
    "No age is negative": _expect("values_to_be_between", "age", min_value=0),
    "Every date is a year, month and day": _expect(
        "values_to_match_regex", "study_date", regex=r"^\d{4}-\d\d-\d\d$"
    ),
}
IN_ONE_SPLIT = {
    "patient_id": "No patient is in two splits",
    "patient_group": "Patients who may be one person are in one split",
    "picture": "No picture is in two splits",
}
IN_ONE_FOLD = {
    "patient_group": "No patient is in two folds",
    "picture": "No picture is in two folds",
}


def check_manifest(rows: pd.DataFrame, settings: ValidateSettings) -> list[Check]:
    return _run(rows, MANIFEST, settings.manifest, "validate.manifest")


def check_split(
    rows: pd.DataFrame, phases: Sequence[PhaseData], settings: ValidateSettings
) -> list[Check]:
    rows = rows.copy()
    suite = {"Every radiograph is in a split": _expect("values_to_not_be_null", "split")}
    for key, words in IN_ONE_SPLIT.items():
        rows[words] = rows.groupby(key).split.transform("nunique")
        suite[words] = _expect("values_to_be_in_set", words, value_set=[1])
    has_folds = "fold" in rows and bool(rows.fold.any())
    for key, words in IN_ONE_FOLD.items() if has_folds else ():
        rows[words] = rows.groupby(key).fold.transform("nunique")
        suite[words] = _expect("values_to_be_in_set", words, value_set=[1])
    splits = [
        split
        for split in SPLITS
        if not has_folds or (split != VALIDATION and (rows.split == split).any())
    ]
    for phase in phases:
        if phase.task != "multilabel":
            words = f"Every class of phase {phase.name} is in every split"
            pairs = (phase.rows.label + " in " + phase.rows.split).set_axis(phase.rows.image_id)
            rows[words] = rows.image_id.map(pairs)
            wanted = [f"{name} in {split}" for name in phase.classes for split in splits]
            suite[words] = _expect("distinct_values_to_contain_set", words, value_set=wanted)
    return _run(rows, suite, settings.split, "validate.split")


def require_passed(checks: Sequence[Check]) -> None:
    if failed := [f"- {check.words}: {check.found}" for check in checks if not check.passed]:
        lines = [
            f"{len(failed)} of {len(checks)} data checks failed.",
            *failed,
            "Mend these rows, or the expectation under `validate` in params.yaml.",
        ]
        raise InputError("failed_expectation", "\n".join(lines))


def _run(
    rows: pd.DataFrame, own: Mapping[str, Expectation], added: Sequence[Expectation], where: str
) -> list[Check]:
    import great_expectations as gx  # takes 4 s
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("study").add_dataframe_asset("rows")
    # Great Expectations knows a missing value as null, not as "".
    table = rows.replace("", None).reset_index(drop=True)
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": table})
    checks = []
    for words, expectation in [*own.items(), *((_words(e), e) for e in added)]:
        outcome = batch.validate(_build(expectation, rows, where), result_format="SUMMARY")
        if errors := _errors(outcome.exception_info):
            message = f"params.yaml, {where}: {expectation.type} cannot be run: {errors[0]}"
            raise InputError("bad_expectation", message)
        count = outcome.result.get("unexpected_count", not outcome.success)
        found = "" if outcome.success else _found(outcome.result, rows)
        checks.append(Check(words, bool(outcome.success), int(count), found))
    return checks


def _build(expectation: Expectation, rows: pd.DataFrame, where: str) -> Any:
    from great_expectations import expectations

    # Both spellings in its manual are taken: expect_column_to_exist and ExpectColumnToExist.
    types = {_snake(name): name for name in dir(expectations) if re.match("Expect[A-Z]", name)}
    require_known(_snake(expectation.type), types, where=where, what="expectation")
    arguments = expectation.model_dump(mode="json", exclude={"type"})
    for column in _columns(expectation):
        require_known(column, rows.columns, where=where, what="column")
    try:
        return getattr(expectations, types[_snake(expectation.type)])(**arguments)
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise InputError("bad_expectation", f"params.yaml, {where}: {reason}") from error


def _errors(report: Mapping[str, Any]) -> list[str]:
    """What went wrong inside an expectation: Great Expectations reports it and does not raise."""
    parts = [report] if "raised_exception" in report else report.values()
    return [part["exception_message"] for part in parts if part["raised_exception"]]


def _snake(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "_", name).lower()


def _columns(expectation: Expectation) -> list[str]:
    given = expectation.model_dump()
    return [str(given[key]) for key in ("column", "column_A", "column_B") if key in given]


def _words(expectation: Expectation) -> str:
    """The type and columns only: the other arguments may list patients."""
    words = _snake(expectation.type).replace("_", " ").capitalize()
    return f"{words} ({', '.join(columns)})" if (columns := _columns(expectation)) else words


def _found(result: Mapping[str, Any], rows: pd.DataFrame) -> str:
    positions = result.get("partial_unexpected_index_list")
    if not positions:
        return f"found {result.get('observed_value')}"
    named = [
        f"{row.image_id} ({row.source}{'' if pd.isna(row.row) else f', row {row.row:.0f}'})"
        for row in rows.iloc[positions[:MOST_ROWS_NAMED]].itertuples()
    ]
    more = result["unexpected_count"] - len(named)
    return ", ".join(named) + (f" and {more} more" if more else "")
