"""A plain loop over an ensemble's members: python predicting.py MODEL_FOLDER DICOM_FOLDER.

Each file is read once by pydicom's own recipe, and the members take batches of 16 in float32.
cxrflow only rebuilds the timm blocks from their files. It prints the seconds after loading.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pydicom
import torch
from PIL import Image
from pydicom.pixels import apply_modality_lut, apply_voi_lut
from torchvision import transforms

from cxrflow.models.classifier import Classifier
from cxrflow.models.contents import ModelManifest, member_file
from cxrflow.models.storage import load_network


def read(path, transform):
    dataset = pydicom.dcmread(path)
    values = apply_voi_lut(apply_modality_lut(dataset.pixel_array, dataset), dataset)
    values = (values - values.min()) / (values.max() - values.min())
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        values = 1 - values
    return transform(Image.fromarray((255 * values).astype(np.uint8)))


@torch.no_grad()
def main():
    folder, files = Path(sys.argv[1]), sorted(Path(sys.argv[2]).iterdir())
    members = [
        load_network(Classifier, member_file(folder, m)) for m in ModelManifest.read(folder).members
    ]
    size = members[0].design.preprocessing.size
    transform = transforms.Compose([transforms.Resize((size, size)), transforms.ToTensor()])
    start = time.monotonic()
    for first in range(0, len(files), 16):
        grey = torch.stack([read(path, transform) for path in files[first : first + 16]])
        maps = [
            one.head.neck(one.encoder.blocks((grey - one.encoder.mean) / one.encoder.std))
            for one in members
        ]
        scores = [
            one.dense(own.mean((2, 3))).softmax(1) for one, own in zip(members, maps, strict=True)
        ]
        np.savetxt(sys.stdout, torch.stack(scores).mean(0))
    print(time.monotonic() - start)


if __name__ == "__main__":
    main()
