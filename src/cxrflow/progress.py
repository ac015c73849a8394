"""Progress with time left: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

from cxrflow.log import log

T = TypeVar("T")
SECONDS_BETWEEN_LINES = 20


def progress(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    if sys.stderr.isatty():
        yield from tqdm(items, desc=label, total=total, leave=False, dynamic_ncols=True)
        return
    start = last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        now = time.monotonic()
        if now - last >= SECONDS_BETWEEN_LINES:
            last = now
            left = tqdm.format_interval((now - start) / done * (total - done))
            log.warning(f"{label}: {done} of {total}, {left} left")
