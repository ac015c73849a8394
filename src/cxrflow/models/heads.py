"""Heads: what turns an encoder's feature maps into outputs."""

import torch.nn.functional as F
from torch import Tensor, nn

NECK_MAPS = 1024


class ClassificationHead(nn.Module):
    """Average pooling, dropout and a dense layer; with `conv`, Rajaraman's convolution first."""

    def __init__(self, maps: int, classes: int, *, dropout: float, conv: bool) -> None:
        super().__init__()
        self.neck = nn.Sequential()
        if conv:
            self.neck.extend([nn.Conv2d(maps, NECK_MAPS, 3, padding=1), nn.ReLU(inplace=True)])
        self.dropout = nn.Dropout(dropout)
        self.dense = nn.Linear(NECK_MAPS if conv else maps, classes)

    def forward(self, maps: Tensor) -> Tensor:
        """(n, maps, height, width) to (n, classes) logits."""
        return self.dense(self.dropout(self.neck(maps).mean(dim=(2, 3))))

    def explain(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits without dropout, the pooled features, and the class activation maps."""
        maps = self.neck(maps)
        features = maps.mean(dim=(2, 3))
        return self.dense(features), features, F.conv2d(maps, self.dense.weight[..., None, None])
