"""From the params to the list of jobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxrflow.models.catalog import BACKBONES
from cxrflow.models.classifier import ClassifierDesign
from cxrflow.models.preprocessing import Preprocessing
from cxrflow.training.examples import Examples
from cxrflow.training.jobs import Job, Start, seed_for
from cxrflow.training.settings import BackboneSettings, TrainSettings


@dataclass(frozen=True)
class PhaseDatasets:
    """A phase's task, its examples in each split, and the weights that it starts from."""

    name: str
    task: str
    classes: tuple[str, ...]
    train: Examples
    validation: Examples
    test: Examples
    after: str | None
    """The earlier phase that it starts from."""
    imported: Mapping[str, Start]
    """By backbone, the registered network that it starts from."""


@dataclass(frozen=True)
class Planner:
    settings: TrainSettings
    initial: Callable[[BackboneSettings], Start]
    """Gives a backbone's weights before any phase. It may download them."""
    root: Path

    def first_start(self, phase: PhaseDatasets, backbone: BackboneSettings) -> Start:
        """The weights to start from in a phase that follows no other."""
        return phase.imported.get(backbone.name) or self.initial(backbone)

    def job(
        self,
        name: str,
        kind: str,
        phase: PhaseDatasets,
        backbone: BackboneSettings,
        start: Start,
        chosen: Mapping[str, Any],
    ) -> Job:
        """`chosen` is what a search sets in place of the backbone's own settings."""
        settings, seed = self.settings, seed_for(self.settings.seed, name)
        design = ClassifierDesign(
            backbone=backbone.name,
            cut=(cut := chosen.get("cut", backbone.cut)),
            head=backbone.head or ("conv" if cut else "pool"),
            dropout=chosen.get("dropout", backbone.dropout),
            task=phase.task,
            classes=phase.classes,
            preprocessing=Preprocessing(
                backbone.size or settings.size, settings.median, settings.standardise
            ),
        )
        fit = settings.fit_of(phase.name)
        rate = chosen.get("learning_rate", fit.learning_rate)
        freeze = fit.freeze if backbone.name in BACKBONES and backbone.weights != "random" else None
        fit = fit.model_copy(update={"learning_rate": rate, "freeze": freeze})
        stops = phase.train.sample_patients(settings.stop_share, seed)
        train, stop = phase.train[~stops], phase.train[stops]
        return Job(name, kind, phase.name, design, start, train, stop, fit, seed, self.root)

    def jobs(
        self, phases: Sequence[PhaseDatasets], tuned: Mapping[str, Mapping[str, Any]]
    ) -> list[Job]:
        """Every job, each after the one it starts from."""
        return [
            job
            for backbone in self.settings.backbones
            for job in self._of_backbone(backbone, phases, tuned.get(backbone.name, {}))
        ]

    def _of_backbone(
        self, backbone: BackboneSettings, phases: Sequence[PhaseDatasets], best: Mapping[str, Any]
    ) -> Iterator[Job]:
        trained: dict[str, Start] = {}

        def plan(name: str, kind: str, phase: PhaseDatasets) -> Job:
            start = trained.get(phase.after or "") or self.first_start(phase, backbone)
            # The search ran in the first phase, and its learning rate says nothing of the others.
            searched = phase.name == phases[0].name
            chosen = {key: v for key, v in best.items() if searched or key != "learning_rate"}
            return self.job(f"{backbone.name}-{name}", kind, phase, backbone, start, chosen)

        *earlier, last = phases
        for phase in earlier:
            yield (job := plan(f"after-{phase.name}", "pretraining", phase))
            trained[phase.name] = job.as_start()
        for number in range(1, backbone.members + 1):
            yield plan(f"{number:02}", "member", last)
        if self.settings.baseline:
            uncut = backbone.model_copy(update={"cut": None, "head": "pool"})
            start = self.initial(backbone)
            yield self.job(f"{backbone.name}-baseline", "baseline", last, uncut, start, {})
        if backbone is self.settings.backbones[0]:
            for share in sorted(set(self.settings.learning_curve)):
                # One seed for all shares, so that each sample holds the smaller ones.
                rows = last.train.sample_patients(share, self.settings.seed)
                smaller = replace(last, train=last.train[rows])
                yield plan(f"on-{100 * share:g}-percent", "curve", smaller)
