"""The `decision` and `evaluate` sections of params.yaml."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from cxrflow.section import Section

Share = Annotated[float, Field(gt=0, lt=1)]
Target = Annotated[float, Field(gt=0, le=1)]
PointName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]+$")]


class OperatingPoint(Section):
    """One way to turn a score into a call. Give exactly one of the three keys."""

    threshold: Share | None = None
    """A fixed threshold on the uncalibrated score, such as Zhang's 0.4 and 0.6."""
    sensitivity: Target | None = None
    """The most specific threshold that reaches this sensitivity on validation data."""
    specificity: Target | None = None
    """The most sensitive threshold that reaches this specificity on validation data."""

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of threshold, sensitivity and specificity")
        return self


class DecisionSettings(Section):
    """How the ensemble's output becomes the served score and calls."""

    operating_points: dict[PointName, OperatingPoint] = Field(
        default={
            "high_sensitivity": OperatingPoint(sensitivity=0.9),
            "high_specificity": OperatingPoint(specificity=0.9),
        },
        min_length=1,
    )
    """Operating points by name. They are registered with the model."""
    calibrate: bool = True
    """Fit a calibration on validation data, so that the served score reads as a probability."""
    prevalence: Share | None = None
    """The share of positives at which a binary score is to read as a probability. By default,
    the share among the validation radiographs."""

    @model_validator(mode="after")
    def _prevalence_needs_calibration(self) -> Self:
        if self.prevalence is not None and not self.calibrate:
            raise ValueError("prevalence has no effect unless calibrate is true")
        return self


class EvaluateSettings(Section):
    """What the evaluation computes."""

    sealed: bool = False
    """Seal the test set while the study is in development: no test figure, no promotion."""
    replicates: int = Field(default=2000, ge=200, le=10_000)
    """Bootstrap replicates, drawn by patient."""
    seed: int = Field(default=0, ge=0)
    """Seed of the bootstrap and of the one-image-per-patient check."""
    prevalence: Share | None = None
    """Also give PPV and NPV at this share of positives."""
    sensitivity: Share = 0.9
    """Also give the specificity at this sensitivity, read from the ROC curve."""
    baseline: list[str] = Field(default=["age", "sex"])
    """The columns of the clinical baseline, a logistic regression that the model is tested against.
    An empty list leaves it out."""
    calls: Path | None = None
    """A table of readers' calls on test radiographs: image_id, reader, and call or rating."""
    subgroups: list[str] = Field(default=[])
    """Columns to break the results down by, besides vendor, site, sex, age band and view."""
    age_bands: list[Annotated[int, Field(gt=0)]] = Field(default=[18, 30, 45, 60, 75], min_length=1)
    """The ages, in years, at which a new age band starts."""

    @field_validator("age_bands")
    @classmethod
    def _in_order(cls, ages: list[int]) -> list[int]:
        return sorted(set(ages))
