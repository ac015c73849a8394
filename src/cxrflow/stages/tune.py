"""Search each backbone's settings in the first phase."""

from collections.abc import Iterator

from cxrflow.atomic import write_json
from cxrflow.records import Record, read_records
from cxrflow.study.job_runs import run_jobs
from cxrflow.study.layout import Study
from cxrflow.training.trials import summarise


def run(study: Study) -> None:
    run_jobs(study, study.tune, (lambda: _jobs(study)) if study.params.tune.trials else None)
    write_json(study.tuned, summarise(read_records(study.tune)))


def _jobs(study: Study) -> Iterator[Record]:
    from cxrflow.study import inputs
    from cxrflow.training.tuning import search
    from cxrflow.training.workers import Workers

    params = study.params
    planner, phase = (
        inputs.planner(study, study.tune),
        inputs.phase_datasets(study, params.phases[0]),
    )
    if phase.train.folds is not None:  # One search, on fold 1: the evaluation says `optimistic`.
        phase = phase.of_fold(1)
    yield from search(planner, phase, params.tune, Workers(params.compute))
