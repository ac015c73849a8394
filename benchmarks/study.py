"""Build studies from real radiographs as a user would.

    python benchmarks/study.py NAME... --data FOLDER --work FOLDER

NAME is a file in benchmarks/studies: the source and recipe for `cxrflow init`, and the params that
are then overridden. The recipes themselves are not edited.
"""

import argparse
import subprocess
from pathlib import Path

from dvc.utils.hydra import apply_overrides
from measuring import SINGLE_SPLIT, measure
from ruamel.yaml import YAML

from cxrflow.atomic import write_json
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.study.layout import Study

# In the order of their names, `lungs` comes before the study that reuses its U-Net.
PLANS = {file.stem: file for file in sorted(Path(__file__).with_name("studies").iterdir())}
COST = "cost.json"


def build(name: str, data: Path, work: Path) -> Study:
    """One thread a network, so that the weights do not depend on the number of cores."""
    text, phantoms, study = PLANS[name].read_text(), work / "phantoms", Study(work / name)
    if "PHANTOMS" in text and not phantoms.exists():
        draw_phantoms(phantoms, patients=700, seed=1)
    plan = YAML(typ="safe").load(text.replace("DATA", str(data)).replace("PHANTOMS", str(phantoms)))
    if not study.root.exists():
        init = ["cxrflow", "init", study.root, "--data", plan["data"]]
        subprocess.run([*init, "--recipe", plan.get("recipe", "default")], check=True)
        # As `dvc exp run -S` does.
        apply_overrides(
            study.params_file,
            [*SINGLE_SPLIT * ("recipe" not in plan), *plan.get("set", []), "++compute.threads=1"],
        )
    run = measure(["dvc", "repro"], study.root)
    if not (study.root / COST).exists():
        write_json(study.root / COST, {"minutes": run.computing / 60, "memory": run.memory})
    print(f"{name}: {run.seconds / 60:.1f} min, peak memory {run.memory:.2f} GB", flush=True)
    return study


def folders(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    for option, meaning in {"--data": "the public sets", "--work": "the studies"}.items():
        parser.add_argument(
            option,
            type=lambda text: Path(text).resolve(),
            required=True,
            help=f"folder of {meaning}",
        )
    return parser


if __name__ == "__main__":
    parser = folders(__doc__)
    parser.add_argument("names", nargs="+", choices=PLANS)
    args = parser.parse_args()
    for name in args.names:
        build(name, args.data, args.work)
