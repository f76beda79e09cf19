"""The variants behind the papers' ablation tables."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from n2d3_core.errors import SettingsError, suggest
from n2d3_core.experiments.observer import Observer
from n2d3_core.experiments.plans import Plan
from n2d3_core.experiments.prior_plan import plan_prior_training
from n2d3_core.experiments.sweeps import Variant, run_sweep
from n2d3_core.experiments.translator_plan import plan_training
from n2d3_core.media.paths import runs_folder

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

_ALPHAS = [
    *(Variant("alpha", str(alpha), {"alpha": alpha}) for alpha in (0.7, 0.8)),
    Variant("alpha", "0.9", {}, _SEEDS),
    Variant("alpha", "0.95", {"alpha": 0.95}),
]
UNIPRIOR = [
    *(Variant("methods", m, {"method": m}, _SEEDS) for m in ("day_only", "twins", "prior")),
    Variant("methods", "full", {}, _SEEDS),
    *(
        Variant("parts", f"without {loss}", {f"{loss}_weight": 0})
        for loss in ("consistency", "decoding", "contrast", "alignment")
    ),
    Variant("parts", "the paper's twins alone", {"street_share": 0}),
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


_STUDIES: dict[str, tuple[str, Callable[..., Plan], list[Variant]]] = {
    "degnce": ("train", plan_training, DEGNCE),
    "uniprior": ("classify", partial(plan_prior_training, "classify"), UNIPRIOR),
    "faces": ("detect_faces", partial(plan_prior_training, "detect_faces"), _ALPHAS),
    "segmentation": ("segment", partial(plan_prior_training, "segment"), _ALPHAS),
}


def run_study(study: str, observer: Observer | None = None, **shared: object) -> pd.DataFrame:
    """Run or resume a sweep, with these parameters for every run."""
    if study not in _STUDIES:
        raise SettingsError(f"Unknown study {study!r}. {suggest(study, _STUDIES)}")
    return run_sweep(*_STUDIES[study], shared, runs_folder() / "sweeps" / study, observer)
