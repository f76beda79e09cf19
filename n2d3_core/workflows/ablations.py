"""The variants behind the papers' ablation tables."""

from functools import partial
from typing import Literal

import pandas as pd

from n2d3_core.io.paths import runs_folder
from n2d3_core.training.settings import convert
from n2d3_core.workflows.observer import Observer
from n2d3_core.workflows.prior_plan import plan_prior_training
from n2d3_core.workflows.sweeps import Variant, run_sweep
from n2d3_core.workflows.translator_plan import plan_training

_SEEDS = 3
_NO_WEIGHTS = {"reweighting": "none"}
# CUT's mean over five layers, and over the night picture and the identity term.
CUT_RECIPE = {
    "preset": "paper",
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

UNIPRIOR = [
    *(Variant("methods", m, {"method": m}, _SEEDS) for m in ("day_only", "twins", "prior")),
    Variant("methods", "full", {}, _SEEDS),
    *(
        Variant("parts", f"without {loss}", {f"{loss}_weight": 0})
        for loss in ("consistency", "decoding", "contrast", "alignment")
    ),
    Variant("parts", "the paper's twins alone", {"street_share": 0}),
    *(Variant("alpha", str(alpha), {"alpha": alpha}) for alpha in (0.7, 0.8)),
    Variant("alpha", "0.9", {}, _SEEDS),
    Variant("alpha", "0.95", {"alpha": 0.95}),
]

# The enhancer trains nothing, so these are changes to its `paper` preset and no sweep.
ENHANCER = [
    Variant("paper", "paper", {}),
    *(Variant("weights", f"CLIP {w}", {"clip_weight": w}) for w in (0.05, 1)),
    *(Variant("weights", f"consistency {w}", {"consistency_weight": w}) for w in (0.1, 0.5)),
    *(Variant("weights", f"light effect {w}", {"light_effect_weight": w}) for w in (0.05, 0.1)),
    *(Variant("weights", f"α {alpha}", {"alpha": alpha}) for alpha in (0.7, 0.8, 0.95)),
    Variant("clip", "push-pull", {"clip_loss": "push_pull"}),
    *(
        Variant("colie", f"CoLIE, {n} steps", {"preset": "colie", "steps": n})
        for n in (20, 50, 100)
    ),
]


def run_study(study: str, observer: Observer | None = None, **shared: object) -> pd.DataFrame:
    """Run or resume the `degnce` or the `uniprior` sweep, with these parameters for every run."""
    folder = runs_folder() / "sweeps" / convert("study", study, Literal["degnce", "uniprior"])
    if study == "uniprior":
        plan = partial(plan_prior_training, "classify")
        return run_sweep("classify", plan, UNIPRIOR, shared, folder, observer)
    return run_sweep("train", plan_training, DEGNCE, shared, folder, observer)
