"""cxrflow beside its peers, in one run: training, time to an AUC, and prediction.

    python benchmarks/speed.py [PART ...] --data FOLDER --work FOLDER

Without a PART it runs them all, which takes about an hour on two cores. Keep the machine idle.
"""

import argparse
from pathlib import Path

import prediction
import throughput
import time_to_auc

PARTS = {
    "throughput": lambda data, work: throughput.run(data),
    "kermany": lambda data, work: time_to_auc.run("kermany", data, work),
    "nih": lambda data, work: time_to_auc.run("nih", data, work),
    "prediction": prediction.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--work", type=Path, required=True, help="where studies are made")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    for part in args.parts or PARTS:
        PARTS[part](args.data.resolve(), args.work.resolve())


if __name__ == "__main__":
    main()
