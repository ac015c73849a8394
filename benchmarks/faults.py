"""A small phantom study under faults. Each must end in a message, or in an unbroken run's result.

python benchmarks/faults.py --work /tmp/faults
"""

import argparse
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from dvc.utils.hydra import apply_overrides

from cxrflow.atomic import remove
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.digest import digest_files

KILLS = 20
OVERRIDES = ["data.size=64", "train.size=64", "train.backbones.0.members=2", "split.validation=0.2"]


def make(work: Path, name: str) -> Path:
    root = work / name / "study"
    subprocess.run(
        ["cxrflow", "init", root, "--data", work / "data"], check=True, capture_output=True
    )
    apply_overrides(root / "params.yaml", OVERRIDES)
    return root


def start(root: Path, *words: str, **environment: str) -> subprocess.Popen:
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = ["dvc", "repro", *words]
    return subprocess.Popen(
        command, cwd=root, env=os.environ | environment, start_new_session=True, **piped
    )


def outcome(run: subprocess.Popen) -> str:
    """Nothing if it finished, and else its message."""
    lines = run.communicate()[0].splitlines()
    if any("Traceback" in line for line in lines):
        sys.exit("\n".join(lines))
    faults = [line for line in lines if line.startswith(("cxrflow:", "ERROR"))]
    return faults[0][:300] if run.returncode else ""


def result(root: Path) -> list[str]:
    return [
        digest_files(root / "out" / name) for name in ("ensemble/model", "predictions.csv", "audit")
    ]


def kill_often(root: Path) -> None:
    """Each kill falls at a random moment of the first or second stage that has work left."""
    lots = random.Random(0)
    for number in range(1, KILLS + 1):
        run, stage, left = start(root), "", 1 + (lots.random() < 0.6)
        for line in run.stdout:
            if line.startswith("Running stage") and "'stamp'" not in line:
                stage, left = line.split("'")[1], left - 1
            if not left:
                break
        time.sleep(lots.uniform(0, 16 if stage == "train" else 3))
        if run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL)
        outcome(run)
        print(f"kill {number}: from {stage or 'nothing left'}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a new folder")
    work = parser.parse_args().work.resolve()
    draw_phantoms(work / "data", patients=80, size=64)
    sources, whole, root = digest_files(work / "data"), make(work, "whole"), make(work, "broken")
    checks = {}

    def check(name: str, message: str = "") -> None:
        left = outcome(start(root))
        checks[name] = not left and result(root) == result(whole)
        print(f"{name}: {message or 'no message'}\n  then: {left or checks[name]}", flush=True)

    first = start(whole)
    time.sleep(20)
    print("two at once:", [outcome(run) or "finished" for run in (start(whole), first)], flush=True)
    outcome(start(whole))
    kill_often(root)
    check("twenty kills")
    # A socket that is bound but not listening refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{closed.getsockname()[1]}"
        check("MLflow unreachable", outcome(start(root, MLFLOW_TRACKING_URI=uri)))
    for file in [*root.glob("out/store/**/*.pixels"), *root.glob("out/train/*-01-*/*.safetensors")]:
        os.truncate(file, file.stat().st_size // 2)
    message = outcome(start(root))
    if "--force ingest" in message:
        outcome(start(root, "--force", "--single-item", "ingest"))
    check("damaged store and weights", message)
    (root / "mlflow.db").write_bytes(b"half a database")
    message = outcome(start(root))
    remove(root / "mlflow.db")
    check("damaged MLflow store", message)
    checks["sources untouched"] = digest_files(work / "data") == sources
    print(checks)
    return not all(checks.values())


if __name__ == "__main__":
    raise SystemExit(main())
