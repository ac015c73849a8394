"""Train the lung U-Net."""

from collections.abc import Iterator

from cxrflow.data.splits import TRAIN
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
    if len(set(examples.patients)) < 2:
        raise InputError(
            "no_masks",
            f"params.yaml: segment.source is {settings.source}, but fewer than two of its training "
            "patients have a lung mask. Add a `mask` column, or name a source that has one.",
        )
    job = unet_job(examples, settings, study.segment)
    for curves in Workers(study.params.compute).run([Task(job, job.run)]):
        yield job.record(curves, {})
