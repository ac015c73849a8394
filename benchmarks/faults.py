"""A small phantom study under faults. Each must end in a message, then in an unbroken run's result.

    python benchmarks/faults.py --work FOLDER [--small FOLDER] [FAULT...]

`--small` is on a file system of 150 to 500 MB of its own, which this fills to the last byte.
The exit code is 1 after any traceback or other result, or if a source file was written to.
"""

import argparse
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from dvc.utils.hydra import apply_overrides
from measuring import SINGLE_SPLIT, measure

from cxrflow.atomic import read_json, remove
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.data.store.file_hashes import file_stamp
from cxrflow.digest import digest_files
from cxrflow.stages import STAGES

KILLS = 20
OVERRIDES = [
    "data.size=64",
    "segment.source=main",
    "+segment.size=32",
    "+segment.fit={epochs:4,batch:8,learning_rate:0.003}",
    "tune.trials=2",
    "+tune.search=[dropout]",
    "train.size=64",
    "train.backbones.0.members=2",
    "split.validation=0.2",
    "+evaluate.replicates=200",
    "+compute.threads=1",
]
RESULTS = ["split.csv", "ensemble/model", "predictions.csv", "metrics.json", "audit"]


class Trial:
    """A study, and what a user would see and do."""

    def __init__(self, folder: Path, data: Path) -> None:
        self.root, self.data, self.environment = folder / "study", data, dict(os.environ)
        remove(self.root)
        subprocess.run(
            ["cxrflow", "init", self.root, "--data", data], check=True, capture_output=True
        )
        apply_overrides(self.root / "params.yaml", SINGLE_SPLIT + OVERRIDES)

    def start(self, *command: str) -> subprocess.Popen:
        return subprocess.Popen(
            command or ["dvc", "repro"],
            cwd=self.root,
            env=self.environment | {"PYTHONUNBUFFERED": "1"},
            start_new_session=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def until(self, pattern: str) -> subprocess.Popen:
        """A `dvc repro` that has just printed a line like this."""
        run, lines = self.start(), []
        for line in run.stdout:
            if re.search(pattern, line):
                return run
            lines.append(line)
        sys.exit(f"It ended before {pattern}:\n{''.join(lines)}")

    def result(self) -> list:
        """With the scores of the registered model, which must be the first version."""
        first = min((self.data / "images").iterdir())
        version = read_json(self.root / "out/registered.json")["version"]
        scoring = self.start("cxrflow", "predict", str(first), "--model", "models:/study/1")
        files = [digest_files(self.root / "out" / name) for name in RESULTS]
        return [*files, version, scoring.communicate()[0], scoring.returncode]

    def damage(self, pattern: str) -> None:
        """Change 64 bytes in the middle of each such file, and keep its length."""
        files = [file for file in self.root.glob(pattern) if file.is_file()]
        assert files, pattern
        for file in files:
            content = bytearray(file.read_bytes())
            middle = slice(len(content) // 2, len(content) // 2 + 64)
            content[middle] = bytes(255 - byte for byte in content[middle])
            file.write_bytes(content)


def outcome(run: subprocess.Popen) -> str:
    output = run.communicate()[0]
    if "Traceback" in output:
        sys.exit(output)
    said = re.findall(r"^(?:cxrflow:|ERROR:).*", output, re.MULTILINE)
    return (said or ["killed"])[0][:300] if run.returncode else "finished"


def kills(trial: Trial, times: dict[str, float]) -> Iterator[str]:
    """At moments drawn evenly over an unbroken run: of everything, of DVC, or of its stage."""
    lots = random.Random(0)
    chosen = lots.choices(list(times), list(times.values()), k=KILLS)
    for stage in sorted(chosen, key=STAGES.index):
        run = trial.until(f"Running stage '({'|'.join(STAGES[STAGES.index(stage) :])})'|up to date")
        time.sleep(wait := lots.uniform(0, times[stage]))
        with suppress(psutil.NoSuchProcess, ProcessLookupError, IndexError):
            match whom := lots.choice(["everything", "everything", "DVC alone", "the stage alone"]):
                case "everything":
                    os.killpg(run.pid, signal.SIGKILL)
                case "DVC alone":
                    run.kill()
                case _:
                    psutil.Process(run.pid).children(recursive=True)[-1].kill()
        run.wait()
        yield f"{whom}, {wait:.1f} s into {stage}: exit code {run.returncode}"


def twice(trial: Trial, times: dict[str, float]) -> Iterator[str]:
    """The second starts while the first trains, and then at the same moment."""
    first = trial.until(r"-01: epoch 1 ")
    yield " / ".join(map(outcome, [trial.start(), first]))
    remove(trial.root / "out/train")
    yield " / ".join(map(outcome, [trial.start(), trial.start()]))


def full_disk(trial: Trial, times: dict[str, float]) -> Iterator[str]:
    ballast = trial.root.with_name("ballast")
    for stage in ("ingest", "validate", "segment", "train", "evaluate", "register", "report"):
        run = trial.until(f"> cxrflow stage {stage}")
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while file.write(bytes(2**20)):
                pass
        yield f"{stage}: {outcome(run)}"
        ballast.unlink()


def server(trial: Trial, times: dict[str, float]) -> Iterator[str]:
    """Down at the start, and lost in training and while registering."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    trial.environment["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"
    yield outcome(trial.start())
    command = ["mlflow", "server", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", "sqlite:///team.db", "--artifacts-destination", "team"]
    trial.environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    for pattern, wait in {r"v2-01: epoch 1 ": 0, "stage register": times["register"] / 2}.items():
        serving = trial.start(*command)
        next(line for line in serving.stdout if "startup complete" in line)
        run = trial.until(pattern)
        time.sleep(wait)
        os.killpg(serving.pid, signal.SIGKILL)
        yield outcome(run)
    del trial.environment["MLFLOW_TRACKING_URI"]


def damage(trial: Trial, times: dict[str, float]) -> Iterator[str]:
    os.killpg((run := trial.until(r"v2-02: epoch 3 ")).pid, signal.SIGKILL)
    run.wait()
    for pattern in ("store/**/*.pixels", "store/**/*.npz", "train/*/*", "tune/*/*", "cohort/*.*"):
        trial.damage(f"out/{pattern}")
    yield f"checkpoint, weights, pixels: {outcome(trial.start())}"
    yield f"again: {outcome(trial.start())}"
    trial.damage("mlruns/**/*.safetensors")
    scoring = trial.start("cxrflow", "predict", str(trial.data), "--model", "models:/study/1")
    yield f"registered weights: {outcome(scoring)}"
    os.truncate(database := trial.root / "mlflow.db", database.stat().st_size // 2)
    yield f"MLflow's database: {outcome(trial.start())}"
    database.unlink()


def changed_source(trial: Trial, times: dict[str, float]) -> Iterator[str]:
    """One file's pixels change, with its size and time kept, and then change back."""
    yield outcome(trial.start())
    file, before = min((trial.data / "images").iterdir()), trial.result()
    content, status = file.read_bytes(), file.stat()

    def rewrite(new: bytes) -> None:
        file.write_bytes(new)
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))

    rewrite(content[:-2000] + bytes(2000))
    yield outcome(trial.start())
    assert trial.result()[:5] != before[:5], "The change went unnoticed."
    # The study has now judged two candidates; only its files are compared.
    remove(trial.root / "mlflow.db")
    rewrite(content)


FAULTS = {f.__name__: f for f in (kills, twice, full_disk, server, damage, changed_source)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=", ".join(FAULTS))
    parser.add_argument("--work", type=Path, required=True, help="where studies are made")
    parser.add_argument("--small", type=Path, help="without it, no disk is filled")
    args = parser.parse_args()
    if args.small and shutil.disk_usage(args.small).total > 2**29:
        parser.error("--small is on a file system of over 500 MB")
    work, right = args.work.resolve(), True
    remove(data := work / "data")
    draw_phantoms(data, patients=60, size=64)
    whole = Trial(work / "whole", data)
    times, expected = measure(["dvc", "repro"], whole.root, show=False).stages, whole.result()
    for name in args.faults or [name for name in FAULTS if args.small or name != "full_disk"]:
        stamps = list(map(file_stamp, sorted(data.rglob("*"))))
        trial = Trial(args.small.resolve() if name == "full_disk" else work / name, data)
        for line in FAULTS[name](trial, times):
            print(f"{name}: {line}", flush=True)
        ending = outcome(trial.start())
        same = ending == "finished" and trial.result() == expected
        touched = stamps != list(map(file_stamp, sorted(data.rglob("*"))))
        right &= same and (not touched or name == "changed_source")
        print(
            f"{name}, then: {ending}. Same result: {same}. Sources touched: {touched}.", flush=True
        )
    return not right


if __name__ == "__main__":
    raise SystemExit(main())
