"""The variants behind the papers' ablation tables."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from n2d3_core.errors import SettingsError, suggest
from n2d3_core.experiments.sweeps import Variant, run_sweep
from n2d3_core.experiments.training import Losses, find_loss, listed
from n2d3_core.media.paths import runs_folder
from n2d3_core.progress import Progress, silent
from n2d3_core.training.losses import Loss

_SEEDS = 3
_NO_WEIGHTS = {"reweighting": "none"}
# CUT's crops, and its mean over five layers and over the night picture and the identity term.
CUT_RECIPE = {
    "preset": "paper",
    "crop_width": 256,
    "zoom": 286 / 256,
    "inference_size": "full",
    "regions": "none",
    "reweighting": "none",
    "degnce_weight": 0.1,
    "identity_weight": 0.1,
}

DEGNCE = [
    Variant("components", "no regions, no weights", {"regions": "none", **_NO_WEIGHTS}, _SEEDS),
    Variant("components", "regions", _NO_WEIGHTS, _SEEDS),
    Variant("components", "regions and weights", {}, _SEEDS),
    Variant("components", "regions from L alone", {"regions": "illuminance"}, _SEEDS),
    Variant("components", "Eq. 14 as printed", {"reweighting": "literal"}),
    *(Variant("patches", str(n), {"patches": n}) for n in (64, 128)),
    Variant("patches", "256", {}, _SEEDS),
    *(Variant("patches", str(n), {"patches": n}) for n in (512, 1024)),
]


def _without(table: str, *losses: str) -> list[Variant]:
    return [Variant(table, f"without {loss}", {f"{loss}_weight": 0}, _SEEDS) for loss in losses]


FAST_LOSSES = [
    Variant("terms", "all", {}, _SEEDS),
    *_without("terms", "degnce", "twin", "signal", "tone", "moments"),
]

_ALPHAS = [
    *(Variant("alpha", str(alpha), {"alpha": alpha}) for alpha in (0.7, 0.8)),
    Variant("alpha", "0.9", {}, _SEEDS),
    Variant("alpha", "0.95", {"alpha": 0.95}),
]
UNIPRIOR = [
    *(Variant("methods", m, {"method": m}, _SEEDS) for m in ("day_only", "twins", "prior")),
    Variant("methods", "full", {}, _SEEDS),
    Variant("methods", "the paper's twins", {"method": "twins", "street_share": 0}, _SEEDS),
    *_without("parts", "consistency", "decoding", "contrast", "alignment"),
    *_ALPHAS,
]

# The enhancer trains nothing, so these are changes to its `paper` preset and no sweep.
ENHANCER = [
    Variant("paper", "paper", {}),
    *(Variant("weights", f"CLIP {w}", {"clip_weight": w}) for w in (0.05, 1)),
    *(Variant("weights", f"consistency {w}", {"consistency_weight": w}) for w in (0.1, 0.5)),
    *(Variant("weights", f"light effect {w}", {"light_effect_weight": w}) for w in (0.05, 0.1)),
    *(Variant("alpha", f"α {alpha}", {"alpha": alpha}) for alpha in (0.7, 0.8, 0.95)),
    Variant("clip", "push-pull", {"clip_loss": "push_pull"}),
    *(
        Variant("colie", f"CoLIE, {n} steps", {"preset": "colie", "steps": n})
        for n in (20, 50, 100)
    ),
]

_STUDIES = {  # Each one's task, and its variants.
    "degnce": (None, DEGNCE),
    "uniprior": ("classify", UNIPRIOR),
    "faces": ("detect_faces", _ALPHAS),
    "segmentation": ("segment", UNIPRIOR),
}


def run_study(
    study: str, progress: Progress = silent, losses: Losses = None, **shared: object
) -> pd.DataFrame:
    """Run or resume a sweep, with these parameters for every run.

    Every run has the extra `losses`, but for those of the table "losses", which leave each out.
    """
    if study not in _STUDIES:
        raise SettingsError(f"Unknown study {study!r}. {suggest(study, _STUDIES)}")
    task, variants = _STUDIES[study]
    variants = [*without_each(listed(losses)), *variants]
    folder = runs_folder() / "sweeps" / study
    return run_sweep(task, variants, shared | {"losses": losses}, folder, progress)


def without_each(losses: Sequence[Loss[Any] | str]) -> list[Variant]:
    variants = [Variant("losses", "with all", {}, _SEEDS)] if losses else []
    for loss in losses:
        others = {"losses": [other for other in losses if other is not loss]}
        variants.append(Variant("losses", f"without {find_loss(loss).name}", others, _SEEDS))
    return variants
