"""The settings of the method, and the presets."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from n2d3_core.training.config import UNRECORDED, RunConfig
from n2d3_core.training.settings import Count, Positive, Weight

Share = Annotated[float, Meta(ge=0, lt=1)]
CropSide = Annotated[int, Meta(ge=64, le=2048, multiple_of=32)]


@dataclass(frozen=True)
class TranslatorConfig(RunConfig):
    """How a translator is trained. The defaults are the paper's."""

    preset: Literal["fast", "long", "paper"] | None = None  # type: ignore[assignment]
    """paper is the default for its data sets on CUDA. fast and long, for a GPU, are ours."""
    scenes: str | None = field(default=None, metadata=UNRECORDED)  # Its digest is recorded.
    """A folder of well-lit pictures of other scenes, such as rooms, to make twins of too."""
    scores: str = field(default="inception,objects,sift", metadata=UNRECORDED)
    """What to score the model by, as for `n2d3 evaluate`."""
    inception_weights: str | None = field(default=None, metadata=UNRECORDED)
    """pt_inception-2015-12-05-6726825d.pth, for the standard FID and KID."""
    start_from: str | None = field(default=None, metadata=UNRECORDED)  # Its digest is recorded.
    """A model file, a run folder, or the shipped long or fast, to train on. Default: none."""
    compile: bool = field(default=False, metadata=UNRECORDED)
    """Compile the networks with torch.compile. It takes minutes, and is meant for long GPU runs."""

    generator: Literal["resnet9", "relighting", "restoring"] = "resnet9"
    """The paper's ResNet; our U-Net that relights a thumbnail; or one that restores detail too."""
    width: Annotated[int, Meta(ge=2, le=256)] = 64
    """Channels in the generator's first layer."""
    critic: str = "patchgan"
    """The discriminator: patchgan, or timm names, with commas, of frozen networks for heads."""
    late_critic: str = "resnet50.tv_in1k"
    """The timm names of the frozen networks that take over for the end of the run."""
    late_share: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """Share of the budget in which the late discriminator takes over."""
    warm_up: Share = 0.0
    """Share of the budget, at its start, in which only the losses on pixels count."""
    critic_width: Annotated[int, Meta(ge=2, le=512)] = 64
    """Channels in the discriminator."""
    crop_height: CropSide = 256
    """Height of a training crop."""
    crop_width: CropSide = 512
    """Width of a training crop."""
    zoom: Annotated[float, Meta(ge=1, le=8)] = 1.0
    """Pictures are resized to cover the crop this many times over."""
    shrink: Annotated[float, Meta(ge=1, le=8)] = 1.0
    """The restoring U-Net, DegNCE and the frozen networks see a crop this many times smaller."""
    inference_size: Literal["trained", "full"] = "trained"
    """The ResNet translates a picture resized as for training, or at its full size."""
    batch_size: Count = 1
    """Night pictures in a step."""
    regions: Literal["full", "illuminance", "none"] = "full"
    """Sample patches within regions from L and N, from L alone, or anywhere."""
    reweighting: Literal["transport", "none", "literal"] = "transport"
    """Weigh negatives by entropic transport, equally, or by Eq. 14 as printed."""
    patches: Annotated[int, Meta(ge=2, le=4096)] = 256
    """Patches for each layer of DegNCE."""
    temperature: Positive = 0.07
    """DegNCE's τ."""
    degnce_weight: Weight = 1.0
    """Weight of DegNCE, which sums its layers. One over their number gives their mean."""
    identity_weight: Weight = 0.0
    """Weight of CUT's identity term: the same contrastive loss on a translated day picture."""
    twin_weight: Weight = 0.0
    """Weight of restoring day pictures, and predicting their sky, from synthetic nights."""
    twins: Literal["rough", "recorded"] = "rough"
    """Synthetic nights only borrow a night's light, or get lamps, noise, JPEG and bars too."""
    colour_weight: Weight = 0.0
    """Weight of restoring the colours that stand out in those day pictures."""
    perceptual_weight: Weight = 0.0
    """Weight of restoring their features in VGG-16."""
    content_weight: Weight = 0.0
    """Weight of keeping what DINOv2 sees in a picture."""
    signal_weight: Weight = 0.0
    """Weight of keeping small coloured lamps, such as traffic lights, as they are."""
    tone_weight: Weight = 0.0
    """Weight of matching the day pictures' mean colour."""
    tone_bands: Annotated[int, Meta(ge=1, le=64)] = 1
    """That colour is matched in this many bands, from the top down."""
    moments_weight: Weight = 0.0
    """Weight of matching the day pictures' mean features in the late discriminator's network."""
    camera_stops: Annotated[float, Meta(ge=0, le=10)] = 0.0
    """Augmentation: nights are exposed up to this many stops longer, as by other cameras."""
    learning_rate: Positive = 1e-4
    """Adam's step. It holds for half of the budget, then decays with power 0.9."""
    muon: bool = False
    """Train the generator's hidden layers with Muon, at the same rate."""
    beta1: Share = 0.9
    """Adam's momentum."""
    beta2: Share = 0.999
    """Adam's decay of squared gradients."""
    weight_decay: Weight = 1e-4
    """Adam's L2 penalty."""
    averaging: Share = 0.0
    """Decay of the generator's EMA, which becomes the model. 0 keeps the last weights."""


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "fast": {
        "generator": "relighting",
        "width": 16,
        "critic": "vgg16.tv_in1k",
        "late_share": 0.25,
        "crop_height": 160,
        "crop_width": 288,
        "zoom": 1.05,
        "inference_size": "full",
        "degnce_weight": 0.08,
        "twin_weight": 3.0,
        "signal_weight": 1.0,
        "tone_weight": 1.5,
        "moments_weight": 5.0,
        "camera_stops": 3.0,
        "learning_rate": 8e-4,
        "beta1": 0.5,
        "beta2": 0.99,
        "weight_decay": 0.0,
        "averaging": 0.995,
    },
    "long": {
        "generator": "restoring",
        "width": 16,
        "late_critic": "vit_small_patch14_dinov2.lvd142m,vgg16.tv_in1k,resnet50.tv_in1k",
        "late_share": 1.0,
        "warm_up": 0.06,
        "crop_height": 640,
        "crop_width": 1120,
        "zoom": 1.125,
        "shrink": 2.5,
        "inference_size": "full",
        "batch_size": 4,
        "degnce_weight": 0.02,
        "twin_weight": 6.0,
        "twins": "recorded",
        "colour_weight": 1.5,
        "perceptual_weight": 1.0,
        "content_weight": 8.0,
        "tone_weight": 2.0,
        "tone_bands": 4,
        "moments_weight": 1.5,
        "camera_stops": 3.0,
        "learning_rate": 1e-3,
        "muon": True,
        "beta1": 0.5,
        "beta2": 0.99,
        "weight_decay": 0.0,
        "averaging": 0.998,
    },
}


def networks_in(critic: str) -> list[str]:
    return [name.strip() for name in critic.split(",")]


def paper_epochs(dataset: str) -> int:
    """Appendix D: 10 + 10 epochs on BDD100K, and 20 + 20 on the smaller Alderley."""
    return 40 if dataset == "alderley" else 20
