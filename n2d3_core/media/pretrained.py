"""Pretrained networks, by their timm names."""

import contextlib
import difflib
import logging
import re
from typing import Any

import torch
from huggingface_hub import constants as hub
from torch import Tensor, nn

from n2d3_core.errors import ModelError, SettingsError
from n2d3_core.media.extras import import_extra
from n2d3_core.media.model_files import refuse_non_finite_weights
from n2d3_core.ops.devices import move_to

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Behind a slow mirror, people set this to "for ever". The system can wait for a connection for
# only 2³¹ ms, and beyond that every download fails with an OverflowError.
hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, 2_000_000)


def full_name(name: str) -> str:
    """A timm name with the tag of the weights that it loads, which a bare name leaves out."""
    import timm

    network = name.rsplit("/", 1)[-1]
    if "." in network or not (weights := timm.get_pretrained_cfg(network)):
        return network
    return f"{network}.{weights.tag}"


def refuse_unknown_network(setting: str, name: str, *others: str) -> None:
    """So that a misspelt name is found before a run begins. `others` are the setting's own."""
    import timm

    network = name.removeprefix("timm/")
    with contextlib.suppress(RuntimeError):  # It has no weights with that tag.
        if timm.is_model(network) and timm.get_pretrained_cfg(network):
            return
    close = difflib.get_close_matches(network.lower(), [*others, *timm.list_pretrained()], n=1)
    advice = f"Did you mean {close[0]!r}?" if close else "One is resnet18.tv_in1k."
    raise SettingsError(f"{setting} cannot be {name!r}: timm has no such network. {advice}")


def create_network(name: str, pretrained: bool = True, **options: Any) -> Any:
    """A network of timm's own list. Names in model files come here, so none may point elsewhere."""
    import timm

    name = name.removeprefix("timm/")
    if not (re.fullmatch(r"[\w.-]+", name) and timm.is_model(name)):
        raise ModelError(f"{name!r} is not the name of a timm network, such as resnet18.tv_in1k")
    # timm warns that the classifier's weights go unused, which is what we asked for.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise download_error(name, error) from error


def download_error(name: str, cause: Exception) -> ModelError:
    return ModelError(
        f"Cannot load the pretrained network {name}: {cause}\nTo work offline, run "
        f"`hf download timm/{name}` on a connected machine and copy its $HF_HOME here."
    )


def quiet_transformers() -> Any:
    """The library, which would report unused counters of batch norms, and draw a bar."""
    library = import_extra("transformers", "evaluate")
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    return library


def from_hub(library_class: str, name: str, **options: Any) -> Any:
    """With a class of the transformers library, by name or from a folder. No code is run."""
    library = quiet_transformers()
    try:
        loader = getattr(library, library_class)
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError, AttributeError, RuntimeError) as error:
        raise ModelError(f"Cannot load the {library_class} of {name}: {error}") from error


def built_size(network: Any) -> tuple[int, int] | None:
    """The size that a timm ViT was built for, which need not be that of its first weights."""
    return getattr(getattr(network, "patch_embed", None), "img_size", None)


def input_statistics(network: Any) -> Tensor:
    """The mean and the deviation (2, 3, 1, 1) that a network's inputs are normalised with."""
    known = getattr(network, "pretrained_cfg", {})
    values = known.get("mean", IMAGENET_MEAN), known.get("std", IMAGENET_STD)
    return torch.tensor(values).view(2, 3, 1, 1)


class Pretrained(nn.Module):
    """A frozen timm network that takes pictures in [0, 1] and always stays in evaluation mode."""

    statistics: Tensor

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__()
        self.network = create_network(name, **options).eval().requires_grad_(False)
        refuse_non_finite_weights(self.network, name)
        self.register_buffer("statistics", input_statistics(self.network))

    def prepare(self, device: torch.device, bfloat16: bool) -> "Pretrained":
        """For training. Converted once, or autocast would convert the weights in every step."""
        if bfloat16:
            self.network.bfloat16()
        return move_to(self, device)

    def train(self, mode: bool = True) -> "Pretrained":
        return super().train(False)

    def forward(self, pictures: Tensor) -> Any:
        mean, deviation = self.statistics
        return self.network((pictures - mean) / deviation)
