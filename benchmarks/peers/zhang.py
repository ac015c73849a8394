"""One network of Zhang's recipe as a plain script: python zhang.py SHEET, with path, label, split.

DenseNet-121 at 224 px in batches of 50, stopping early on a quarter of the training patients. It
prints one line of JSON, and saves its test scores beside the sheet without looking at them.
"""

import time

START = time.monotonic()

import copy  # noqa: E402
import json  # noqa: E402
import sys  # noqa: E402
from pathlib import Path  # noqa: E402

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import torch  # noqa: E402
from training import logits_of, network_and_optimiser, plain_loader, train_epoch  # noqa: E402

PATIENCE, MOST_EPOCHS = 3, 50


def main():
    torch.manual_seed(0)
    sheet = pd.read_csv(file := Path(sys.argv[1]))
    patients = sheet.patient_id[sheet.split == "train"].drop_duplicates()
    sheet.loc[sheet.patient_id.isin(patients.sample(frac=0.25, random_state=0)), "split"] = "stop"
    loaders = {
        side: plain_loader(own[["path", "label"]].values.tolist(), 224, 50, train=side == "train")
        for side, own in sheet.groupby("split")
    }
    truth = torch.tensor(sheet.label[sheet.split == "stop"].to_numpy())
    network, optimiser = network_and_optimiser("densenet121.tv_in1k", sheet.label.nunique())
    losses, times = [], []
    while len(losses) < MOST_EPOCHS and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
        train_epoch(network, optimiser, loaders["train"])
        losses.append(
            float(torch.nn.functional.cross_entropy(logits_of(network, loaders["stop"]), truth))
        )
        times.append(time.monotonic() - START)
        print(f"epoch {len(losses)}: {losses[-1]:.3f} at {times[-1]:.0f} s", file=sys.stderr)
        if losses[-1] == min(losses):
            best = copy.deepcopy(network.state_dict())
    network.load_state_dict(best)
    for side in ("validation", "test"):
        np.savez(file.with_name(f"{side}.npz"), scores=logits_of(network, loaders[side]).softmax(1))
    print(
        json.dumps({"stopped": times[-1], "best": times[np.argmin(losses)], "epochs": len(times)})
    )


if __name__ == "__main__":
    main()
