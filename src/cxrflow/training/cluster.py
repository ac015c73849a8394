"""Tasks on a Ray cluster whose machines all see the study at the same path."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from cxrflow.code_digest import code_digest
from cxrflow.errors import InputError
from cxrflow.training.task import T, Task

WORK = "cxrflow.stages.train"
"""What must be the same on every machine: all that this uses, scoring included."""
RETRIES = 10
"""Times that a task starts again, from its last epoch, after its worker or machine is lost."""


def run_on_ray(address: str, tasks: Sequence[Task[T]], threads: int | None) -> Iterator[T]:
    """The tasks' results, in order. Each takes a GPU, `threads` cores, or else a machine."""
    try:
        import ray
    except ImportError:
        raise InputError(
            "no_ray", 'compute.ray needs Ray. In cxrflow\'s folder, run `pip install ".[ray]"`.'
        ) from None
    try:
        ray.init(address, ignore_reinit_error=True, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(
            "no_ray",
            f"params.yaml: compute.ray is {address}, but no Ray cluster can be joined there "
            f"({type(error).__name__}). Start one as in docs/scaling.md, or remove that key to "
            "train on this machine.",
        ) from None
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    usable = [node for node in nodes if "GPU" in node] or nodes
    cores = [int(node.get("CPU", 0) / node.get("GPU", 1)) for node in usable]
    threads = threads or min(filter(None, cores), default=1)
    if threads > max(node.get("CPU", 0) for node in usable):
        raise InputError(
            "no_ray",
            f"No machine of the Ray cluster has {threads} CPUs for a network. Join one, or lower "
            "compute.threads in params.yaml.",
        )
    needs = {"num_cpus": threads, "num_gpus": int("GPU" in usable[0]), "max_retries": RETRIES}
    remote: Any = ray.remote(_work).options(**needs)
    for started in [remote.remote(task, threads, code_digest(WORK)) for task in tasks]:
        try:
            yield ray.get(started)
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), InputError | OSError):
                raise cause from None
            raise InputError(
                "worker_died",
                f"A task failed on the Ray cluster ({str(error).strip().splitlines()[-1]:.300}). "
                "Check that each machine has this cxrflow; `dvc repro` goes on from here.",
            ) from None


def _work(task: Task[T], threads: int, code: str) -> T:
    if code_digest(WORK) != code:
        raise InputError("no_ray", "A Ray machine has another cxrflow. Install the same on all.")
    if not task.job.root.parent.is_dir():
        raise InputError(
            "no_ray",
            f"A Ray machine cannot see {task.job.root.parent}. Put the study on storage that "
            "every machine mounts at the same path.",
        )
    return task(threads)
