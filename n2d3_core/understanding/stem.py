"""Feed the signal prior to a pretrained network without changing, at first, what it computes."""

import copy
from typing import Any, Literal

import torch
from torch import Tensor, nn

from n2d3_core.errors import ModelError
from n2d3_core.media.pretrained import input_statistics
from n2d3_core.physics.signal_prior import PRIOR_CHANNELS, SignalPrior

_CHANNELS = 3 + len(PRIOR_CHANNELS)
# A network without the prior cannot load these weights, and its error lists their names.
_REMEDY = "call_add_prior_before_loading"


class PriorStem(nn.Module):
    """Stands in for a first convolution. Takes normalised RGB, alone or followed by its prior."""

    statistics: Tensor

    def __init__(
        self, first: nn.Conv2d, statistics: Tensor, kind: Literal["wide", "front"]
    ) -> None:
        super().__init__()
        self.register_buffer("statistics", statistics)
        self.register_buffer(_REMEDY, torch.zeros(()))
        self.register_load_state_dict_pre_hook(_check_weights)
        self.prior = SignalPrior()
        # A layer that standardises its weights would not leave zeros at zero.
        if kind == "wide" and "StdConv" not in type(first).__name__:
            wide = copy.deepcopy(first)
            silent = first.weight.new_zeros(first.out_channels, _CHANNELS - 3, *first.kernel_size)
            wide.in_channels = _CHANNELS
            wide.weight = nn.Parameter(torch.cat([first.weight.detach(), silent], 1))
            self.merge: nn.Module = wide
        else:
            front = nn.Conv2d(_CHANNELS, 3, 3, padding=1, bias=False)
            nn.init.dirac_(front.weight)
            self.merge = nn.Sequential(front, first)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.shape[1] == 3:
            mean, deviation = self.statistics
            inputs = join(inputs, self.prior(mean.addcmul(inputs.contiguous(), deviation)))
        merged: Tensor = self.merge(inputs)
        return merged


def _check_weights(stem: PriorStem, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if f"{prefix}weight" in weights:
        raise ModelError("These weights have no prior. Load them first, and then call add_prior.")
    for kind, name in (("wide", "merge.weight"), ("front", "merge.0.weight")):
        if prefix + name in weights and name not in stem.state_dict():
            raise ModelError(f"These weights need add_prior(network, stem={kind!r}).")
    for name, buffer in stem.named_buffers():  # Files of format 1 hold neither.
        weights.setdefault(prefix + name, buffer)


def join(inputs: Tensor, prior: Tensor) -> Tensor:
    """All nine channels, channels-last, in one copy."""
    return torch.cat([inputs.movedim(1, 3), prior.movedim(1, 3)], 3).movedim(3, 1)


def add_prior[Network: nn.Module](
    network: Network, stem: Literal["wide", "front"] = "wide"
) -> Network:
    """Give a timm or torchvision network the signal prior, in place, and return it.

    It takes the same normalised pictures as before. `wide` adds six slices of zeros to the first
    convolution; `front` puts a 9-to-3 convolution, at first the identity, before it (Table 5).

    Save its `state_dict`, with `torch.save` or safetensors. To load that, build the network as
    before, add the prior with the same `stem`, and only then load the weights::

        torch.save(network.state_dict(), "night.pt")
        network = add_prior(timm.create_model("resnet18"))
        network.load_state_dict(torch.load("night.pt"))

    `timm.models.load_checkpoint(network, path)` can stand for the last line, also for the file
    that timm saves for the Hub. The `checkpoint_path` and `pretrained` of `timm.create_model`
    cannot: they load before the prior is there. A network that was saved whole needs
    `torch.load(path, weights_only=False)`, which runs the file's code.
    """
    layers = ((n, layer) for n, layer in network.named_modules() if isinstance(layer, nn.Conv2d))
    name, first = next(layers, ("", None))
    if any(isinstance(layer, PriorStem) for layer in network.modules()):
        raise ModelError("This network has the prior already.")
    if first is None or first.in_channels != 3 or first.groups != 1:
        raise ModelError("The prior needs a network whose first convolution takes RGB.")
    replacement = PriorStem(first, input_statistics(network), stem).to(first.weight.device)
    network.set_submodule(name, replacement.train(network.training))
    return network
