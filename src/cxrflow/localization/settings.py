"""The `localize` section of params.yaml, and the map settings that travel with a model."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from cxrflow.section import Section

Method = Literal["log_odds", "crm", "cam", "grad_cam"]


class LocalizeSettings(Section):
    boxes: list[str] = Field([])
    """Readers' files of boxes, or folders of masks. Without any, no heat map is scored."""
    labels: list[str] = Field([])
    """Count only boxes with these labels. By default, all."""
    target: str | None = None
    """The class whose heat is mapped. By default, the last."""
    only_target: bool = False
    """Score only radiographs of that class. By default, boxes on clear ones count as false."""
    methods: list[Method] = Field(["log_odds", "crm", "cam", "grad_cam"], min_length=1)
    """The kinds of map to choose from on validation boxes. Without those, the first is used."""
    thresholds: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        [0.5, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8], min_length=1
    )
    """A box holds the heat above this share of the peak. One is chosen in the same way."""
    top: list[Annotated[int, Field(ge=2)]] = Field([3, 5, 7])
    """Also score the maps of this many members together, best on validation data first."""
    pooled: bool = False
    """One STAPLE over all images, in place of one for each."""
    gallery: int = Field(24, ge=0, le=1000)
    """How many test radiographs get an overlay in out/gallery."""
    overlays_in_report: bool = False
    """Put overlays in the report too. A radiograph may have a name burned into it."""


class MapChoice(BaseModel):
    """Stored with a registered ensemble, as heat.json."""

    version: Literal[1] = 1
    target: int = -1
    method: Method = "log_odds"
    threshold: float = 0.5
