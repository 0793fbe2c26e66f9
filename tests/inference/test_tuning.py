import pytest
import timm
import torch
from torch import nn

from effrob.inference.tuning import is_reentrant, tune

pytestmark = pytest.mark.slow


def trained(network):
    """Batch norms far from the identity, so that a wrong fold shows."""
    torch.manual_seed(0)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.uniform_(module.weight, 0.5, 1.0)
            nn.init.normal_(module.bias, std=0.3)
    with torch.no_grad():
        network.train()(torch.randn(8, 3, 64, 64))
    return network.eval()


def count_norms(network):
    return sum(isinstance(module, nn.BatchNorm2d) for module in network.modules())


@torch.no_grad()
def tune_and_compare(network, channels_last=True):
    images = torch.randn(3, 3, 64, 64)
    expected = network(images)
    layout = tune(network, torch.randn(2, 3, 64, 64), channels_last)
    outputs = network(images.contiguous(memory_format=layout))
    torch.testing.assert_close(outputs, expected, rtol=0, atol=1e-4 * expected.abs().max().item())
    return layout


class Toy(nn.Module):
    def __init__(self, last_step):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 4, 3, 4), nn.BatchNorm2d(4), nn.Conv2d(4, 4, 3))
        self.conv, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.last_step = last_step

    def forward(self, images):
        return self.last_step(self, self.stem(images))


@pytest.mark.parametrize(
    "name", ["resnet10t", "mobilenetv3_small_050", "tf_mobilenetv3_small_minimal_100"]
)
def test_every_batch_norm_after_a_convolution_is_folded(name):
    network = trained(timm.create_model(name, num_classes=7))
    assert tune_and_compare(network) == torch.channels_last
    assert count_norms(network) == 0
    assert is_reentrant(network)


@pytest.mark.parametrize("name", ["test_nfnet", "test_convnext", "test_byobnet"])
def test_other_convolutional_networks_keep_their_outputs(name):
    assert tune_and_compare(trained(timm.create_model(name))) == torch.channels_last


def test_a_transformer_is_left_alone():
    network = timm.create_model("test_vit", img_size=64).eval()
    assert tune_and_compare(network) == torch.contiguous_format


def test_folding_does_not_need_channels_last():
    network = trained(Toy(lambda toy, x: toy.norm(toy.conv(x))))
    assert tune_and_compare(network, channels_last=False) == torch.contiguous_format
    assert count_norms(network) == 0


@pytest.mark.parametrize(
    "last_step",
    [
        lambda toy, x: toy.norm(y := toy.conv(x)) + y,
        lambda toy, x: torch.cat([toy.norm(y := toy.conv(x)), y]),
        lambda toy, x: toy.norm(toy.conv(x).relu_()),
        lambda toy, x: toy.norm(toy.conv(toy.conv(x))),
        lambda toy, x: toy.norm(toy.conv(x)) + toy.norm(x),
    ],
    ids=["skip", "concatenation", "in place", "convolution twice", "norm twice"],
)
def test_only_the_unsafe_pair_stays(last_step):
    network = trained(Toy(last_step))
    tune_and_compare(network)
    assert count_norms(network) == 1
    assert isinstance(network.norm, nn.BatchNorm2d)


def test_a_fold_that_changes_the_outputs_is_undone():
    network = trained(Toy(lambda toy, x: toy.norm(toy.conv(x)) * toy.conv.weight.sum()))
    assert tune_and_compare(network) == torch.channels_last
    assert count_norms(network) == 2


def test_a_network_that_fails_in_channels_last_is_only_folded():
    network = trained(Toy(lambda toy, x: toy.norm(toy.conv(x)).view(len(x), -1)))
    assert tune_and_compare(network) == torch.contiguous_format
    assert count_norms(network) == 0


def test_a_users_layers_and_hooks_are_not_called_concurrently():
    assert not is_reentrant(nn.Sequential(Toy(None)))
    hooked = nn.Sequential(nn.ReLU())
    hooked[0].register_forward_hook(lambda *_: None)
    assert not is_reentrant(hooked)
