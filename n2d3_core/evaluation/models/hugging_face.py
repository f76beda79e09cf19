"""The transformers library's models, with their own preprocessing and postprocessing."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image

from n2d3_core.datasets.annotations import Kind
from n2d3_core.errors import ModelError
from n2d3_core.evaluation.models.model import Model, Size, refuse_other_kind
from n2d3_core.evaluation.models.pytorch import evaluating, placed
from n2d3_core.media.pretrained import from_hub

_MASKS_OF_QUERIES = "masks_queries_logits", "pred_masks"  # Mask2Former's, and DETR's.
_KINDS = {
    "ForObjectDetection": "detector",
    "ForImageClassification": "classifier",
    "Segmentation": "segmenter",
}


def open_pretrained(name: str, kind: Kind, size: Size | None, device: torch.device) -> Model:
    """By its name on the Hub, or from a folder. Only safetensors are read, and no code is run."""
    config = from_hub("AutoConfig", name)
    timm = config.model_type == "timm_wrapper"
    [architecture, *_] = config.architectures or ["TimmWrapperForImageClassification" * timm]
    refuse_other_kind(name, _kind_of(architecture), kind)
    network, report = from_hub(architecture, name, use_safetensors=True, output_loading_info=True)
    if missing := sorted(report["missing_keys"]):
        raise ModelError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}.")
    return from_network(network.to(device), kind, size)


def from_network(network: Any, kind: Kind, size: Size | None, processor: Any = None) -> Model:
    def forward(inputs: Mapping[str, Any]) -> Any:
        with evaluating(network):
            return network(**{key: placed(value, network) for key, value in inputs.items()})

    name = network.name_or_path or type(network).__name__
    refuse_other_kind(name, _kind_of(type(network).__name__), kind)
    if not (processor or network.name_or_path):
        raise ModelError(f"This {name} has no image processor. Give a pipeline that holds both.")
    processor = processor or from_hub("AutoImageProcessor", name)
    return with_processor(name, forward, network.config, processor, kind, size)


def with_processor(
    name: str,
    forward: Callable[[Mapping[str, Any]], Any],
    config: Any,
    processor: Any,
    kind: Kind,
    size: Size | None,
) -> Model:
    # Some processors crop, and a mask of the middle does not fit the whole picture.
    options = {"do_center_crop": False} if size or kind != "classifier" else {}
    options |= {"do_resize": False} if size else {}

    def run(picture: np.ndarray) -> Any:
        outputs = forward(processor(Image.fromarray(picture), return_tensors="pt", **options))
        sizes = [picture.shape[:2]]
        if kind == "detector":  # AP needs the unsure boxes too.
            return processor.post_process_object_detection(outputs, 0.0, target_sizes=sizes)
        if kind == "segmenter" and any(hasattr(outputs, field) for field in _MASKS_OF_QUERIES):
            return processor.post_process_semantic_segmentation(outputs, target_sizes=sizes)
        return outputs.logits

    names = {int(number): label for number, label in config.id2label.items()}
    unnamed = all(label == f"LABEL_{number}" for number, label in names.items())
    return Model(name, run, None if unnamed else names, size)


def _kind_of(architecture: str) -> str:
    kinds = (kind for part, kind in _KINDS.items() if part in architecture)
    return next(kinds, architecture or "model of no stated architecture")
