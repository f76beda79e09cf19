"""Meta tensors that keep CUDA's rules, so that a machine without a GPU can check code for one.

Fake CUDA tensors would not do: their backward pass asks for a driver.
"""

import contextlib
import traceback
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU = torch.device("meta")
aten = torch.ops.aten
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_NEEDS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class GpuGenerator(torch.Generator):
    device = GPU


class Watch(TorchDispatchMode):
    """Refuses mixed devices, counts the GPU's `operations`, and lists where it `syncs`.

    Whatever is read back from the GPU is all ones.
    """

    def __init__(self):
        super().__init__()
        self.operations, self.syncs = 0, []

    def note_sync(self, cause):
        ours = [f for f in traceback.extract_stack() if "n2d3_core" in f.filename]
        self.syncs.append(f"{cause} at {ours[-1].filename}:{ours[-1].lineno}" if ours else cause)

    def __torch_dispatch__(self, operation, types, arguments=(), named=None):
        named, kind = named or {}, operation.overloadpacket
        tensors = [x for x in tree_leaves((arguments, named)) if isinstance(x, Tensor)]
        if named.get("device") != GPU and not any(x.is_meta for x in tensors):
            return operation(*arguments, **named)
        self.operations += not operation.is_view

        from_cpu = any(x.is_cpu and x.ndim for x in tensors)
        needs_values = bool(_NEEDS_VALUES & set(operation.tags))
        if kind is aten._to_copy and named.get("device", GPU) != GPU:
            self.note_sync("a copy to the CPU")
            return operation(*_ones(arguments), **named)
        if kind in (aten._to_copy, aten.copy_):
            non_blocking = named.get("non_blocking") or any(arguments[2:])
            if any(x.is_cpu for x in tensors) and not non_blocking:
                self.note_sync("a blocking copy")
        elif kind in _INDEXING and arguments[0].is_meta:
            needs_values = any(x.dtype == torch.bool for x in arguments[1] if x is not None)
            if from_cpu:
                self.note_sync("indices from the CPU")
        elif from_cpu:
            raise RuntimeError(f"{operation} got tensors on the CPU and on the GPU")

        if needs_values or kind.__name__ == "nms":
            self.note_sync(f"{operation} needs values")
            result = operation(*_ones(arguments), **_ones(named))
            return tree_map_only(Tensor, lambda x: x.to(GPU), result)
        return operation(*arguments, **named)


class _Literals(TorchFunctionMode):
    """Python numbers reach a GPU by a blocking copy, which torch skips for meta tensors."""

    def __init__(self, watch):
        super().__init__()
        self.watch = watch

    def __torch_function__(self, function, types, arguments=(), named=None):
        if function is Tensor.tolist:
            return arguments[0].cpu().tolist()
        result = function(*arguments, **(named or {}))
        if function in (torch.tensor, torch.as_tensor, Tensor.new_tensor):
            literal = function is Tensor.new_tensor or not isinstance(arguments[0], Tensor)
        elif function is Tensor.__getitem__:
            index = arguments[1] if isinstance(arguments[1], tuple) else arguments[1:]
            literal = any(isinstance(part, list) for part in index)
        else:
            return result
        if literal and result.is_meta:
            self.watch.note_sync("Python numbers")
        return result


def _ones(values):
    def stand_in(tensor):
        return torch.ones_like(tensor, device="cpu") if tensor.is_meta else tensor

    return tree_map_only(Tensor, stand_in, values)


@contextlib.contextmanager
def pretend_gpu():
    """Within it, `GPU` is the best device. Gives the `Watch`."""
    autocast, watch = torch.autocast, Watch()
    with (
        patch("n2d3_core.ops.devices.available_devices", lambda: ["meta", "cpu"]),
        patch("torch.autocast", lambda _, *rest, **named: autocast("cpu", *rest, **named)),
        patch("torch.optim.optimizer._get_fused_kernels_supported_devices", lambda: ["meta"]),
        _Literals(watch),
        watch,
    ):
        yield watch
