"""A command's time and memory, and for `dvc repro` each stage's time."""

import ctypes
import os
import re
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

PR_SET_CHILD_SUBREAPER = 36

# The default recipe with one validation set and four members, as most figures in docs/ have it.
SINGLE_SPLIT = ["++split.folds=null", "split.test=0.2", "++split.validation=0.1"]
SINGLE_SPLIT += ["train.backbones.0.members=4", "train.fit.epochs=6", "train.fit.budget=16000"]


@dataclass
class Run:
    seconds: float = 0
    memory: float = 0
    """The peak, in GB, of all its processes together. A page that they share counts once."""
    computing: float = 0
    """Processor seconds of all its processes, which other work on the machine hardly changes."""
    stages: dict[str, float] = field(default_factory=dict)
    lines: list[tuple[float, str]] = field(default_factory=list)
    """Each line of its output, and the second at which it came."""


def _computed() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(command: list, folder: Path, *, show: bool = True) -> Run:
    run, start, began = Run(), time.monotonic(), {}
    before, myself = _computed(), psutil.Process()
    others = set(myself.children(recursive=True))
    if sys.platform == "linux":  # Adopt the stages' fork server, so that its work counts.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)

    def watch() -> None:
        while not run.seconds:
            with suppress(psutil.Error):
                family = set(myself.children(recursive=True)) - others
                run.memory = max(run.memory, sum(p.memory_full_info().pss for p in family) / 1e9)
            time.sleep(2)  # Reading this takes long enough to slow what is timed.

    threading.Thread(target=watch, daemon=True).start()
    for line in process.stdout:
        run.lines.append((time.monotonic() - start, line))
        if stage := re.match(r"Running stage '(\w+)'", line):
            began[stage[1]] = time.monotonic() - start
        if show:
            print(line, end="", flush=True)
    if process.wait():
        sys.exit(f"{command} failed in {folder}")
    run.seconds = time.monotonic() - start
    for adopted in set(myself.children()) - others:
        os.waitpid(adopted.pid, 0)
    run.computing = _computed() - before
    ends = [*list(began.values())[1:], run.seconds]
    run.stages = {name: end - began[name] for name, end in zip(began, ends, strict=False)}
    return run
