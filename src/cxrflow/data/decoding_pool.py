"""Many files decoded on every core. Workers import this module, so it stays free of pandas."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from joblib import Parallel, delayed

from cxrflow.data.radiograph import Radiograph, decode
from cxrflow.errors import InputError

TRIAL_SECONDS = 0.25
# Workers take a second or two to start, which less work than this does not repay.
WORKERS_FROM_SECONDS = 4


def decode_all(paths: Sequence[Path], size: int) -> Iterator[Radiograph | InputError]:
    """For each path, in order, its radiograph or its refusal (which does not name the file)."""
    start, done = time.monotonic(), 0
    while done < len(paths):
        yield _attempt(paths[done], size)
        done += 1
        spent = time.monotonic() - start
        if spent > TRIAL_SECONDS and spent / done * (len(paths) - done) > WORKERS_FROM_SECONDS:
            # Processes, not threads: header parsing and Pillow's JPEG 2000 decoder hold the GIL.
            workers = Parallel(n_jobs=-1, return_as="generator", idle_worker_timeout=10)
            yield from workers(delayed(_attempt)(path.absolute(), size) for path in paths[done:])
            return


def _attempt(path: Path, size: int) -> Radiograph | InputError:
    try:
        return decode(path, size)
    except InputError as error:
        return InputError(error.cause, error.message.removeprefix(f"{path}: "))
