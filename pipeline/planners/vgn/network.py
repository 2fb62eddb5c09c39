"""The network of VGN (Breyer et al., "Volumetric Grasping Network", CoRL 2020).

Its parameters have the authors' names and shapes, so their published weights load.
"""

import io
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from grasp_data.files import write_whole

from ...errors import BuildError
from ...runtime.arrays import load_arrays, save_arrays

LAYOUT = torch.channels_last_3d
"""The order of a tensor's axes in memory in which the convolutions are quickest."""


def _convolutions(channels: list[int], kernels: list[int], stride: int) -> nn.ModuleDict:
    return nn.ModuleDict(
        {
            f"conv{i + 1}": nn.Conv3d(channels[i], channels[i + 1], k, stride, k // 2)
            for i, k in enumerate(kernels)
        }
    )


class Network(nn.Module):
    """An encoder and a decoder of 3D convolutions, with heads for quality, rotation and width."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = _convolutions([1, 16, 32, 64], [5, 3, 3], stride=2)
        self.decoder = _convolutions([64, 64, 32, 16], [3, 3, 5], stride=1)
        self.conv_qual, self.conv_rot, self.conv_width = (
            nn.Conv3d(16, channels, 5, padding=2) for channels in (1, 4, 1)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Maps (B, 1, 40, 40, 40) grids to each cell's log-odds, quaternion and width.

        The quaternion is (x, y, z, w) and not yet of unit length. The width is in cells.
        """
        heads = _joined(self.conv_qual, self.conv_rot, self.conv_width)
        x = _doubled_and_convolved(self.features(x), *heads)
        return x[:, 0], x[:, 1:5], x[:, 5]

    def features(self, x: Tensor) -> Tensor:
        """Returns the (B, 16, 20, 20, 20) input that the three heads share."""
        first, second, third = self.decoder.values()
        for layer in (*self.encoder.values(), first):
            x = layer(x).contiguous(memory_format=LAYOUT).relu_()
        x = _convolved(functional.interpolate(x, scale_factor=2), *second.parameters()).relu_()
        return _doubled_and_convolved(x, *third.parameters()).relu_()

    def odds(self, features: Tensor) -> Tensor:
        """Runs the head for quality alone, and returns each cell's log-odds."""
        return _doubled_and_convolved(features, *self.conv_qual.parameters())[:, 0]

    def at(self, features: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the quaternions and the widths at a few cells only, as training needs them.

        Each row of the (N, 4) `cells` is a sample's number in the batch, and three indices.
        """
        weight, bias = _joined(self.conv_rot, self.conv_width)

        # Gather the 3 x 3 x 3 coarse cells round each fine one.
        coarse = functional.pad(features.movedim(1, -1), (0, 0, *[1] * 6))
        side = coarse.shape[1]
        taps = torch.cartesian_prod(*[torch.arange(3)] * 3).to(cells)
        places = (cells[:, None, 1:] // 2 + taps) * cells.new_tensor([side**2, side, 1])
        rows = (cells[:, :1] * side**3 + places.sum(2)).flatten()
        seen = coarse.flatten(0, 3).index_select(0, rows).view(len(cells), -1).to(weight)

        # Compute all eight fine cells of that coarse one, and keep the one that is asked for.
        every = (seen @ _folded(weight).movedim(1, -1).flatten(1).T).view(len(cells), 8, -1)
        parity = (cells[:, 1:] % 2 * cells.new_tensor([4, 2, 1])).sum(1)
        y = every.take_along_dim(parity[:, None, None], 1)[:, 0] + bias
        return y[:, :4], y[:, 4]


def _joined(*heads: nn.Module) -> tuple[Tensor, Tensor]:
    """Returns the weight and the bias of one convolution that does the work of all these heads."""
    weight, bias = (torch.cat([getattr(h, k) for h in heads]) for k in ("weight", "bias"))
    return weight, bias


def _convolved(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Applies a convolution of size 3, by oneDNN when planning on a CPU.

    For one sample, torch would otherwise pick a kernel that is a third as quick.
    """
    if torch.is_inference_mode_enabled() and x.is_cpu and torch.backends.mkldnn.is_available():
        return functional.conv3d(x.to_mkldnn(), weight, bias, padding=1).to_dense()
    return functional.conv3d(x, weight, bias, padding=1)


def _doubled_and_convolved(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Doubles the resolution by nearest neighbours, and applies a convolution of size 5.

    It takes a fifth of the products that doing one after the other would.
    """
    y = _convolved(x, _folded(weight), bias.repeat(8))
    fine = y.unflatten(1, (2, 2, 2, -1)).permute(0, 5, 1, 6, 2, 7, 3, 4)
    return fine.reshape(len(x), *(2 * side for side in x.shape[2:]), -1).movedim(-1, 1)


def _folded(weight: Tensor) -> Tensor:
    """Turns each kernel of size 5 on the fine grid into eight of size 3 on the coarse grid.

    A fine cell sees only 3 coarse cells along an axis. So each of the 8 fine cells of a coarse one
    is a convolution of size 3 on the coarse grid, whose taps are sums of the given ones.
    """
    coarse = (torch.arange(2)[:, None] + torch.arange(5)) // 2
    fold = functional.one_hot(coarse, 3).to(weight)  # (parity, tap, coarse tap)
    with torch.autocast("cpu", enabled=False):
        for _ in range(3):
            weight = torch.tensordot(weight, fold, ([2], [1]))
    return weight.permute(2, 4, 6, 0, 1, 3, 5, 7).flatten(0, 3)


def new_network(seed: int) -> Network:
    """Makes an untrained network, whose grasps start by pointing down with a middling width."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network()
        for layer in (*network.encoder.values(), *network.decoder.values()):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), nonlinearity="relu")
    nn.init.constant_(network.conv_rot.get_parameter("bias")[:1], 1)
    nn.init.constant_(network.conv_width.get_parameter("bias"), 5)
    return network


def save_network(network: Network, path: Path) -> None:
    """Writes the weights as an .npz, or under any other suffix as the authors' code loads them."""
    state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    if path.suffix == ".npz":
        return save_arrays(path, {name: value.numpy() for name, value in state.items()})
    content = io.BytesIO()
    torch.save(state, content)
    return write_whole(path, content.getvalue())


def load_network(path: Path) -> Network:
    """Reads the authors' PyTorch file, or an .npz with the same names. Neither can run code."""
    network = Network()
    try:
        if path.suffix.lower() == ".npz":
            state: Mapping[str, Tensor] = {k: torch.tensor(v) for k, v in load_arrays(path).items()}
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(state)
    except Exception as error:  # The unpickler raises every kind.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise BuildError(f"{path} does not hold the weights of VGN: {cause}") from None
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise BuildError(f"{path} has weights that are not finite")
    return network.eval()
