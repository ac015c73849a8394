"""Training without cxrflow: a plain PyTorch script, and MONAI, each as its tutorial has it.

Both take a list of (file, class) and give a loader. `speed.py` runs them in processes of their own.
"""

import os

import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WORKERS = min(4, len(os.sched_getaffinity(0)))
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Files(Dataset):
    def __init__(self, rows, transform):
        self.rows, self.transform = rows, transform

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        path, label = self.rows[index]
        return self.transform(Image.open(path).convert("RGB")), label


def plain_loader(rows, size, batch, *, train=True):
    random = [transforms.RandomRotation(15), transforms.RandomHorizontalFlip()] if train else []
    steps = [transforms.Resize((size, size)), *random, transforms.ToTensor()]
    files = Files(rows, transforms.Compose([*steps, transforms.Normalize(MEAN, STD)]))
    return DataLoader(files, batch, shuffle=train, num_workers=WORKERS, pin_memory=DEVICE == "cuda")


def monai_loader(rows, size, batch):
    """A CacheDataset read by a ThreadDataLoader, as in MONAI's guide to fast training."""
    from monai import data
    from monai import transforms as t

    steps = [
        t.LoadImaged("image", ensure_channel_first=True, converter=lambda one: one.convert("L")),
        t.ScaleIntensityd("image"),
        t.Resized("image", (size, size)),
        t.EnsureTyped("image", device=DEVICE, track_meta=False),
        t.RandRotated("image", range_x=0.26, prob=1),
        t.RandFlipd("image", spatial_axis=0, prob=0.5),
        t.RepeatChanneld("image", 3),
    ]
    listed = [{"image": path, "label": label} for path, label in rows]
    cached = data.CacheDataset(listed, t.Compose(steps), num_workers=WORKERS, progress=False)
    data.set_track_meta(False)
    loader = data.ThreadDataLoader(cached, batch_size=batch, shuffle=True, num_workers=0)
    return lambda: ((one["image"], one["label"]) for one in loader)


def network_and_optimiser(name, classes):
    """Adam at Zhang's rates."""
    network = timm.create_model(name, pretrained=True, num_classes=classes).to(DEVICE)
    dense = list(network.get_classifier().parameters())
    body = [p for p in network.parameters() if all(p is not own for own in dense)]
    return network, torch.optim.Adam([{"params": body}, {"params": dense, "lr": 1e-4}], lr=6e-5)


def train_epoch(network, optimiser, batches, *, bfloat16=False, layout=torch.contiguous_format):
    network.train()
    total = 0.0
    for images, labels in batches:
        optimiser.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bfloat16):
            logits = network(images.to(DEVICE, memory_format=layout))
            loss = torch.nn.functional.cross_entropy(logits, labels.to(DEVICE))
        loss.backward()
        optimiser.step()
        total += loss.item()
    return total


@torch.no_grad()
def logits_of(network, loader):
    network.eval()
    return torch.cat([network(images.to(DEVICE)).cpu() for images, _ in loader])
