"""The settings of UniPrior, and the two presets of each task."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from n2d3_core.training.config import UNRECORDED, RunConfig
from n2d3_core.training.settings import Count, Positive, Weight

Side = Annotated[int, Meta(ge=32, le=2048, multiple_of=32)]
LongestSide = Annotated[int, Meta(ge=32, le=4096)]
Share = Annotated[float, Meta(ge=0, le=1)]
LEAST_SCORE = 0.5  # Of a face that is reported, by default.


@dataclass(frozen=True)
class UniPriorConfig(RunConfig):
    """How a network is trained by day for the night. The defaults are the paper's for CODaN."""

    test_dataset: str | None = field(default=None, metadata=UNRECORDED)
    """Score on this data set's nights, as the paper does. Default: those of dataset."""
    test_root: str | None = field(default=None, metadata=UNRECORDED)
    """That data set's own folder. Default: as for data_root."""
    enhancer: Literal["learnt", "fast", "paper", "colie"] | None = field(
        default=None, metadata=UNRECORDED
    )
    """Also score the night with this preset of the enhancer in front of the network."""

    method: Literal["full", "prior", "twins", "day_only"] = "full"
    """Everything; twins and the prior, with no auxiliary loss; twins alone; or none of it."""
    backbone: str = "resnet18.tv_in1k"
    """The timm name of the pretrained convolutional network."""
    stages: Annotated[int, Meta(ge=3, le=4)] = 4
    """Of the backbone, from stride 4 on. The fourth has most of the weights, and few cells."""
    stem: Literal["wide", "front"] = "wide"
    """Widen the first convolution to nine channels, or put a 9-to-3 convolution before it."""
    head: Literal["published", "light"] = "published"
    """RefineNet for segmentation and DSFD for faces, or our light FPN heads."""
    head_width: Annotated[int, Meta(ge=2, le=1024)] = 256
    """Channels in the head of a segmenter or a detector."""
    height: Side = 224
    """Height of the network's input."""
    width: Side = 224
    """Width of the network's input."""
    longest_side: LongestSide = 2048
    """A detector trains on windows of height × width, and sees whole pictures shrunk to this."""
    keep_shape: bool = False
    """Keep part of a picture's aspect ratio, which tells a classifier much, even in the dark."""
    zoom: Annotated[float, Meta(ge=1, le=8)] = 1.25
    """Training windows are magnified up to this many times."""
    batch_size: Annotated[int, Meta(ge=2, le=4096)] = 64
    """Day pictures in a step. Each also has a dark twin: its day-to-night augmentation."""
    balanced: bool = False
    """Draw a classifier's rare classes as often as its common ones."""
    least_light: Annotated[float, Meta(gt=0, le=0.1)] = 0.01
    """An evenly dark twin has from this share of the day's light to ten times as much."""
    street_share: Share = 0.0
    """Share of twins with uneven light and lamps. The rest are evenly dark, as in the paper."""
    labelled_light: bool = False
    """A segmenter's street twins are lit by class: the sky is put out, and cars have lamps."""
    brightened_share: Share = 0.0
    """Share of twins that are brightened again, so that the network also suits an enhancer."""
    consistency_weight: Weight = 2.0
    """Weight of keeping a twin's prior near its day picture's."""
    alpha: Annotated[float, Meta(gt=0, le=1)] = 0.9
    """The consistency loss leaves out the errors above this quantile."""
    decoding_weight: Weight = 2.0
    """Weight of decoding the day's prior from the twin's features."""
    contrast_weight: Weight = 0.01
    """Weight of contrasting tiles inside and outside the teacher's region."""
    alignment_weight: Weight = 0.1
    """Weight of matching the teacher's self-similarity."""
    teacher: str = "vit_base_patch14_dinov2.lvd142m"
    """The timm name of the frozen DINOv2."""
    teacher_tokens: Annotated[int, Meta(ge=4, le=4096)] = 256
    """The teacher sees a picture as about this many patches."""
    taught_pictures: Count = 4096
    """The teacher sees at most this many pictures of each batch."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    """AdamW, or SGD with a momentum of 0.9, as DSFD is trained."""
    gradient_clip: Weight = 0.0
    """A step's gradient is scaled down to at most this norm. 0 leaves it as it is."""
    learning_rate: Positive = 1e-4
    """The optimiser's step."""
    frozen_statistics: bool = False
    """Keep batch norm's pretrained statistics. Those of twins do not fit real nights."""
    head_rate: Positive = 1.0
    """The head, which starts at random, learns at this multiple of learning_rate."""
    prior_rate: Weight = 0.1
    """The prior's own weights learn at this share of learning_rate."""
    schedule: Literal["cosine", "constant"] = "cosine"
    """Of the learning rate, over the budget."""
    weight_decay: Weight = 0.0
    """Decoupled in AdamW, and added to the gradient in SGD."""

    @property
    def has_prior(self) -> bool:
        return self.method in ("full", "prior")
