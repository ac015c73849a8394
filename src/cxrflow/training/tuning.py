"""Optuna's search for one backbone's cut, dropout and learning rate, on validation data.

The search has no storage of its own. Each trial is a job, and the sampler is seeded, so a search
that starts over is led through the same trials, finds them done, and goes on where it was killed.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import optuna
from optuna.trial import Trial, TrialState

from cxrflow.errors import InputError
from cxrflow.models.catalog import cuts_of
from cxrflow.records import Record
from cxrflow.training.checkpoint import Curves
from cxrflow.training.jobs import seed_for
from cxrflow.training.plan import Lesson, Planner
from cxrflow.training.settings import BackboneSettings, TuneSettings

MOST_DROPOUT = 0.7


def search(
    planner: Planner, lesson: Lesson, backbone: BackboneSettings, settings: TuneSettings
) -> Iterator[Record]:
    """Run the trials, and yield each one's record as it ends."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=5),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    start = planner.first_start(lesson, backbone.name)
    fit = planner.settings.fit_of(lesson.name)
    own = {"cut": backbone.cut, "dropout": backbone.dropout, "learning_rate": fit.learning_rate}
    # A network that is inherited has its cut already.
    cuts = [] if start.network else cuts_of(backbone.name)
    space: dict[str, Any] = {
        key: value for key, value in _space(own, cuts).items() if key in settings.search
    }
    study.enqueue_trial({key: own[key] for key in space})
    for number in range(settings.trials):
        trial = study.ask(space)
        name = f"{backbone.name}-trial-{number + 1:02}"
        job = planner.job(name, "trial", lesson, backbone, start, trial.params)
        # Trials share a seed, so that they differ by their settings alone.
        job = replace(
            job,
            train=lesson.train,
            stop=lesson.validation,
            seed=seed_for(settings.seed, backbone.name),
            settings=job.settings.model_copy(update={"epochs": settings.epochs or fit.epochs}),
        )
        pruning = partial(_prunes, trial, set())
        try:
            curves = job.run(pruning)
        except InputError as error:
            if error.cause != "loss_not_finite" or number == 0:
                raise
            study.tell(trial, math.inf)
            continue
        loss = min(epoch["loss_stop"] for epoch in curves)
        pruned = pruning(curves) and len(curves) < job.settings.epochs
        state = TrialState.PRUNED if pruned else TrialState.COMPLETE
        study.tell(trial, None if pruned else loss, state)
        facts = {"trial": number + 1, "state": state.name.lower(), "searched": trial.params}
        yield job.record(curves, {"loss_validation": loss}, **facts)


def _space(own: dict[str, Any], cuts: list[str]) -> dict[str, Any]:
    kinds, rate = optuna.distributions, own["learning_rate"]
    space: dict[str, Any] = {
        "dropout": kinds.FloatDistribution(0, max(MOST_DROPOUT, own["dropout"])),
        "learning_rate": kinds.FloatDistribution(rate / 10, rate * 10, log=True),
    }
    if cuts:
        space["cut"] = kinds.CategoricalDistribution(cuts if own["cut"] else [None, *cuts])
    return space


def _prunes(trial: Trial, reported: set[int], curves: Curves) -> bool:
    for epoch, losses in enumerate(curves):
        if epoch not in reported:
            trial.report(losses["loss_stop"], epoch)
            reported.add(epoch)
    return trial.should_prune()
