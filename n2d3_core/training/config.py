"""The settings that every method's config inherits. This imports no PyTorch, for `--help`."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from msgspec import Meta

from n2d3_core.training.settings import Count, Positive, Seed

# Marks a setting that config.json leaves out, so that a run can move or be scored in another way.
UNRECORDED = {"unrecorded": True}


@dataclass(frozen=True)
class RunConfig:
    """What to train on, for how long, and where. A method's config adds its own settings."""

    dataset: str = "samples"
    """samples, folder for your own pictures, or another name from data/README.md."""
    data_root: str | None = field(default=None, metadata=UNRECORDED)
    """The data set's own folder. Default: $N2D3_DATA/<dataset>, else data/<dataset>."""
    preset: Literal["fast", "paper"] | None = None
    """paper is the published one, and the default for its data sets on CUDA. fast is ours."""
    steps: Count | None = None
    """The budget in steps. Default: the preset's."""
    minutes: Positive | None = None
    """The budget in minutes. With steps too, the first to run out ends the run."""
    run_dir: str | None = field(default=None, metadata=UNRECORDED)
    """Where the run is kept, and resumed from. Default: in runs/, named after the settings."""
    seed: Seed = 0
    """Decides the first weights, the data order and every random draw."""
    device: str = field(default="auto", metadata=UNRECORDED)
    """auto (CUDA, then MPS, then the CPU), cpu, mps, cuda or cuda:N."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the networks' arithmetic. auto takes bfloat16 for fast, where the hardware has it."""
    processes: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """Train in this many, each with a batch and a GPU of its own. Default: as torchrun started."""
    scored_pictures: Annotated[int, Meta(ge=0)] | None = field(default=None, metadata=UNRECORDED)
    """The most held-out pictures to score on each side. Default: what suits the preset."""

    def recorded(self) -> dict[str, Any]:
        """The settings that decide the trained weights."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.metadata != UNRECORDED}

    @classmethod
    def preset_settings(cls) -> list[str]:
        """The names of the settings that follow the preset, unless they are given."""
        shared = {f.name for f in fields(RunConfig)}
        return [f.name for f in fields(cls) if f.name not in shared and f.metadata != UNRECORDED]
