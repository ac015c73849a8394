"""Batches on the training device, with no wait for the disk or the host."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from cxrflow.models.preprocessing import Preprocessing
from cxrflow.training.examples import Examples, fit_targets

RESIDENT_SHARE = 0.4
"""Of a GPU's free memory, the most that stored images may take."""
UPLOADED_AT_ONCE = 1024


class Feed:
    """Keeps the stored images on a GPU that has room, and else reads one batch ahead."""

    def __init__(self, examples: Examples, device: torch.device, room: int | None = None) -> None:
        self.examples, self.device = examples, device
        if room is None:
            on_gpu = device.type == "cuda"
            room = int(RESIDENT_SHARE * torch.cuda.mem_get_info()[0]) if on_gpu else 0
        first = self._read(np.arange(1))
        self.resident: list[Tensor] | None = None
        if len(examples) * sum(part.nbytes for part in first) <= room:
            self.resident = [
                x.new_empty((len(examples), *x.shape[1:]), device=device) for x in first
            ]
            for rows in examples.rows(UPLOADED_AT_ONCE):
                for whole, part in zip(self.resident, self._read(rows), strict=True):
                    whole[rows[0] : rows[-1] + 1] = part

    def batches(
        self, most: int, preprocessing: Preprocessing, order: np.ndarray | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        groups, boxes = self.examples.rows(most, order), self.examples.boxes
        parts = (
            self._ahead(groups) if self.resident is None else self._gather(groups, self.resident)
        )
        for rows, (pixels, targets) in zip(groups, parts, strict=True):
            images = preprocessing(pixels, None if boxes is None else boxes[rows], self.device)
            yield images, fit_targets(targets.to(self.device, non_blocking=True), images)

    def _gather(self, groups: list[np.ndarray], resident: list[Tensor]) -> Iterator[list[Tensor]]:
        # One copy an epoch: a copy from ordinary memory makes the host wait for the GPU.
        order = torch.from_numpy(np.concatenate(groups)).to(self.device)
        for rows in order.split([len(group) for group in groups]):
            yield [whole[rows] for whole in resident]

    def _ahead(self, groups: list[np.ndarray]) -> Iterator[list[Tensor]]:
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(self._read, groups[0])
            for rows in groups[1:]:
                ready, coming = coming.result(), reader.submit(self._read, rows)
                yield ready
            yield coming.result()

    def _read(self, rows: np.ndarray) -> list[Tensor]:
        batch = self.examples[rows]
        parts = [torch.from_numpy(batch.pixels()), torch.from_numpy(batch.truths())]
        return [part.pin_memory() for part in parts] if self.device.type == "cuda" else parts
