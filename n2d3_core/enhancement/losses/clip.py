"""What CLIP says of a result's light, and the two losses on that."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.enhancement.prompts import LOW_LIGHT, NORMAL_LIGHT
from n2d3_core.media.cache import disk_cached
from n2d3_core.media.extras import import_extra
from n2d3_core.media.pretrained import download_error
from n2d3_core.ops.devices import has_fast_bfloat16
from n2d3_core.ops.resizing import resize

_ARCHITECTURE, _HUB_NAME = "ViT-B-32-quickgelu", "vit_base_patch32_clip_224.openai"


def intermediate_loss(cosines: Tensor, logit_scale: float) -> Tensor:
    """Σ p log p over the prompts' softmax: least where no prompt fits better than another."""
    log_shares = (logit_scale * cosines).log_softmax(0)
    return (log_shares.exp() * log_shares).sum()


def push_pull_loss(cosines: Tensor) -> Tensor:
    """Table 3's variant: away from the low-light prompts, and toward the normal-light ones."""
    normal, low = cosines.chunk(2)
    return low.mean() - normal.mean()


class PromptScorer:
    """Compares a picture with `NORMAL_LIGHT` and then `LOW_LIGHT`."""

    def __init__(self, device: torch.device) -> None:
        library = import_extra("open_clip", "clip")
        try:
            with torch.random.fork_rng(devices=[]):
                model = library.create_model(_ARCHITECTURE, "openai").eval().requires_grad_(False)
        except (OSError, RuntimeError) as error:
            raise download_error(_HUB_NAME, error) from error
        prompts = [*NORMAL_LIGHT, *LOW_LIGHT]
        self._prompts = disk_cached(
            repr((_HUB_NAME, prompts)), [], lambda: _embed(model, library.tokenize(prompts))
        ).to(device)
        self.logit_scale = float(model.logit_scale.exp())
        statistics = [library.OPENAI_DATASET_MEAN, library.OPENAI_DATASET_STD]
        self._mean, self._deviation = torch.tensor(statistics, device=device).view(2, 3, 1, 1)
        self._precision = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        self._vision = model.visual.to(device, self._precision)

    def cosines(self, picture: Tensor) -> Tensor:
        """A picture (1, 3, H, W) -> its cosine (1000,) to each prompt."""
        normalised = (resize(picture, (224, 224)) - self._mean) / self._deviation
        embedding = self._vision(normalised.to(self._precision)).float()
        return self._prompts @ F.normalize(embedding)[0]


@lru_cache(maxsize=1)
def load_scorer(device: torch.device) -> PromptScorer:
    return PromptScorer(device)


def _embed(model: Any, tokens: Tensor) -> Tensor:
    # Attention only looks back, so the padding after the longest prompt can go.
    length = int(tokens.argmax(1).max()) + 1
    model.positional_embedding = torch.nn.Parameter(model.positional_embedding[:length], False)
    model.attn_mask = model.attn_mask[:length, :length]
    return torch.cat([model.encode_text(part[:, :length], True) for part in tokens.split(100)])
