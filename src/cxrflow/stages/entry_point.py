"""What the training stages share: an MLflow run, a nested run for each job, and the records."""

from collections.abc import Callable, Iterable
from pathlib import Path

from cxrflow.records import Record, prune, write_records
from cxrflow.stages.study import Study


def run_jobs(study: Study, folder: Path, jobs: Callable[[], Iterable[Record]] | None) -> None:
    """Run a stage's `jobs` into `folder`. Without any, write an empty result at once."""

    def finish(records: list[Record]) -> None:
        write_records(folder, records)
        prune(folder, records)

    if jobs is None:
        return finish([])

    from cxrflow.tracking.runs import as_entry_point, publish

    def work(run_id: str) -> None:
        records = []
        for record in jobs():
            publish(study.tracker, record, run_id)
            records.append(record)
        finish(records)
        print(f"Wrote {folder.relative_to(study.root)}; jobs in it: {len(records)}.")

    as_entry_point(study.tracker, study.root, folder.name, work)
