"""Many files decoded on every core. Workers import this module, so it stays free of pandas."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from joblib import Parallel, delayed

from cxrflow.data.radiograph import Radiograph, decode
from cxrflow.errors import InputError

TRIAL_SECONDS = 0.25
# Workers take a second or two to start, which less work than this does not repay.
WORKERS_FROM_SECONDS = 4
ALONE_AFTER_A_CRASH = 64


def decode_all(paths: Sequence[Path], size: int) -> Iterator[Radiograph | InputError]:
    """For each path, in order, its radiograph or its refusal (which does not name the file)."""
    start, done = time.monotonic(), 0
    while done < len(paths):
        yield _attempt(paths[done], size)
        done += 1
        spent = time.monotonic() - start
        if spent > TRIAL_SECONDS and spent / done * (len(paths) - done) > WORKERS_FROM_SECONDS:
            yield from _in_workers(paths[done:], size)
            return


def _in_workers(paths: Sequence[Path], size: int) -> Iterator[Radiograph | InputError]:
    """When a worker dies, the next files go one at a time, to find the one that killed it."""
    done = alone_until = 0
    while done < len(paths):
        alone = done < alone_until
        files = paths[done : done + 1 if alone else None]
        # Processes, not threads: header parsing and Pillow's JPEG 2000 decoder hold the GIL.
        workers = Parallel(n_jobs=-1, return_as="generator", idle_worker_timeout=10)
        try:
            for result in workers(delayed(_attempt)(path.absolute(), size) for path in files):
                yield result
                done += 1
        except BrokenProcessPool:
            if alone:
                yield InputError(
                    "too_large",
                    "reading it ended the process, most likely for lack of memory. Export it "
                    "again, smaller.",
                )
                done += 1
            else:
                alone_until = done + ALONE_AFTER_A_CRASH


def _attempt(path: Path, size: int) -> Radiograph | InputError:
    try:
        return decode(path, size)
    except InputError as error:
        return InputError(error.cause, error.message.removeprefix(f"{path}: "))
