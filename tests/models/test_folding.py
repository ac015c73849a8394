import pytest
import torch
from torch import nn

from cxrflow.models.encoder import Encoder
from cxrflow.models.folding import folded


def trained_a_little(network):
    torch.manual_seed(0)
    with torch.no_grad():
        network.train()(torch.rand(4, 1, 64, 64))
    return network.eval()


def norms(network):
    return sum(isinstance(module, nn.BatchNorm2d) for module in network.modules())


@pytest.mark.parametrize(
    ("backbone", "cut", "left"),
    [("mobilenet_v2", "blocks.4", 0), ("densenet121", "transition1", 7)],
)
def test_folding_removes_the_norms_after_convolutions_and_changes_no_output(backbone, cut, left):
    network = trained_a_little(Encoder(backbone, cut, "random", normalise=True))
    before, images = norms(network), torch.rand(3, 1, 64, 64)
    merged = folded(network, torch.rand(1, 1, 64, 64))
    assert (norms(merged), norms(network)) == (left, before)
    torch.testing.assert_close(merged(images), network(images), atol=1e-4, rtol=1e-4)


def test_a_convolution_that_a_shortcut_also_reads_is_left_alone():
    class Shortcut(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2, momentum=1)

        def forward(self, x):
            return self.norm(x := self.conv(x)) + x

    network, images = trained_a_little(Shortcut()), torch.rand(3, 1, 8, 8)
    torch.testing.assert_close(folded(network, images[:1])(images), network(images))
