"""Train the lung U-Net, and one more without each fold whose patients have masks."""

from collections.abc import Iterator

from cxrflow.data.splits import NO_FOLD, TRAIN
from cxrflow.errors import InputError
from cxrflow.records import Record
from cxrflow.study.job_runs import run_jobs
from cxrflow.study.layout import Study


def run(study: Study) -> None:
    run_jobs(study, study.segment, (lambda: _jobs(study)) if study.params.segment.source else None)


def _jobs(study: Study) -> Iterator[Record]:
    from cxrflow.study.inputs import masked_examples
    from cxrflow.training.lungs import unet_job
    from cxrflow.training.workers import Task, Workers

    settings, examples = study.params.segment, masked_examples(study, TRAIN)
    folds = sorted({NO_FOLD, *(() if examples.folds is None else examples.folds.tolist())})
    if any(len(set(examples.outside(fold).patients)) < 2 for fold in folds):
        raise InputError(
            "no_masks",
            f"params.yaml: segment.source is {settings.source}, but fewer than two of its training "
            f"patients{' outside one fold' * (len(folds) > 1)} have a lung mask. Add a `mask` "
            "column, or name a source that has one.",
        )
    jobs = [unet_job(examples, settings, study.segment, fold) for fold in folds]
    results = Workers(study.params.compute).run([Task(job, job.run) for job in jobs])
    for job, curves in zip(jobs, results, strict=True):
        yield job.record(curves, {})
