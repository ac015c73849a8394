"""Build a study from real radiographs as a user would, and print its time, memory and AUC.

    python benchmarks/study.py NAME --data FOLDER --work FOLDER

NAME is a file in benchmarks/studies: the source and recipe for `cxrflow init`, and the params that
are then overridden. The recipes themselves are not edited.
"""

import argparse
import json
import subprocess
from pathlib import Path

from dvc.utils.hydra import apply_overrides
from measuring import measure
from ruamel.yaml import YAML

from cxrflow.data.phantoms import draw_phantoms

STUDIES = Path(__file__).with_name("studies")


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
    run = measure(["dvc", "repro"], folder)
    print(f"{args.name}: {run.seconds / 60:.1f} min, peak memory {run.memory:.2f} GB")
    result = folder / "out" / plan.get("result", "metrics.json")
    figures = json.loads(result.read_text())
    print(figures.get("auc", figures))


if __name__ == "__main__":
    main()
