"""A job's work, as it is sent to a process or to a cluster."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch

from cxrflow.log import show_log
from cxrflow.models import device
from cxrflow.training.fit import out_of_memory
from cxrflow.training.jobs import Job

T = TypeVar("T")


@dataclass(frozen=True)
class Task(Generic[T]):
    job: Job
    call: Callable[[], T]

    def __call__(self, threads: int) -> T:
        show_log()
        try:
            with device.threads(threads):
                return self.call()
        except torch.OutOfMemoryError:
            raise out_of_memory(self.job.name) from None
        finally:
            if torch.cuda.is_initialized():  # This process's next job may be on another GPU.
                gc.collect()
                torch.cuda.empty_cache()
