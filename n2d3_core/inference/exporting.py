"""A translator, or the learnt enhancer, as one ONNX file."""

import logging
import warnings
from pathlib import Path

import torch

from n2d3_core.enhancement.enhancer import shipped_enhancer
from n2d3_core.enhancement.model import KIND
from n2d3_core.errors import SettingsError
from n2d3_core.inference.ledger import Ledger
from n2d3_core.inference.models import find_model, open_translator
from n2d3_core.inference.streaming import Method
from n2d3_core.media.extras import import_extra
from n2d3_core.media.model_files import load_tensors
from n2d3_core.media.paths import SHIPPED_ENHANCER, AnyPath
from n2d3_core.media.tensors import without_autocast
from n2d3_core.training.settings import convert
from n2d3_core.translation.translator_files import notice_of


@without_autocast()
def export(
    output: AnyPath,
    model: AnyPath | None = None,
    overwrite: bool = False,
    method: Method = "translate",
) -> None:
    """Write all that `method` does, from `night` to `day`: float RGB (1, 3, H, W) in [0, 1]."""
    path = Path(output).expanduser()
    if path.suffix.lower() != ".onnx":
        raise SettingsError(f"The output must end in .onnx, and {path} does not.")
    (ledger := Ledger(path.parent, overwrite)).refuse_foreign([path])
    ir = import_extra("onnxscript", "export").ir
    network, notice = _open(convert("method", method, Method), model)
    free = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    for chatty in ("torch.onnx", "torch.utils._sympy.interp"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    # ONNX has no assertions, and PyTorch cannot trace those on sizes that follow from a root.
    unchecked = torch._dynamo.config.patch(do_not_emit_runtime_asserts=True)
    with unchecked, warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            (torch.zeros(1, 3, 360, 640),),
            input_names=["night"],
            output_names=["day"],
            dynamic_shapes=(free,),
            opset_version=18,
            verbose=False,
        )
    assert program
    graph = program.model.graph
    for value in (*graph.inputs, *graph.outputs):
        value.shape = ir.Shape([1, 3, "height", "width"])
    for node in graph:
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.model.metadata_props.update(notice)
    ledger.write(path, program.model_proto.SerializeToString())


def _open(method: Method, model: AnyPath | None) -> tuple[torch.nn.Module, dict[str, str]]:
    cpu = torch.device("cpu")
    if method == "translate":
        return open_translator(model, cpu), notice_of(find_model(model))
    if model:
        raise SettingsError("model names a translator. Leave it out to export the enhancer.")
    return shipped_enhancer(cpu), {"notice": load_tensors(SHIPPED_ENHANCER, KIND)[1]["notice"]}
