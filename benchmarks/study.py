"""Build a study from real radiographs as a user would, and print its time, memory and AUC.

    python benchmarks/study.py NAME --data ../shared/data --work /tmp/studies

NAME is a file in benchmarks/studies: the source and recipe for `cxrflow init`, and the params that
are then overridden. The recipes themselves are not edited.
"""

import argparse
import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
from dvc.utils.hydra import apply_overrides
from ruamel.yaml import YAML

from cxrflow.data.phantoms import draw_phantoms

STUDIES = Path(__file__).with_name("studies")


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Minutes, and the peak in GB of the resident memory of all its processes together."""
    start, peak, process = time.monotonic(), 0, psutil.Popen(command, cwd=folder)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_info().rss for each in family))
        time.sleep(0.25)
    if process.returncode:
        raise SystemExit(process.returncode)
    return (time.monotonic() - start) / 60, peak / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[file.stem for file in STUDIES.iterdir()])
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--work", type=Path, required=True, help="where studies are made")
    args = parser.parse_args()
    text = (STUDIES / f"{args.name}.yaml").read_text()
    phantoms = args.work.resolve() / "phantoms"
    if "PHANTOMS" in text and not phantoms.exists():
        draw_phantoms(phantoms, patients=700, seed=1)
    text = text.replace("DATA", str(args.data.resolve())).replace("PHANTOMS", str(phantoms))
    plan = YAML(typ="safe").load(text)
    folder = args.work / args.name
    if not folder.exists():
        init = ["cxrflow", "init", str(folder), "--data", plan["data"]]
        subprocess.run([*init, "--recipe", plan.get("recipe", "default")], check=True)
        if "set" in plan:
            apply_overrides(folder / "params.yaml", plan["set"])  # as `dvc exp run -S` does
    minutes, memory = measure(["dvc", "repro"], folder)
    print(f"{args.name}: {minutes:.1f} min, peak memory {memory:.2f} GB")
    result = folder / "out" / plan.get("result", "metrics.json")
    figures = json.loads(result.read_text())
    print(figures.get("auc", figures))


if __name__ == "__main__":
    main()
