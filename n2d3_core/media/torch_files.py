"""The tensors in a `.pth` file of either of PyTorch's formats. Loading runs no code."""

import io
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from n2d3_core.errors import ModelError

_ZIP_START = b"PK\x03\x04"
_OLD_START = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
_TYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
}


def load_weights(path: Path) -> dict[str, Tensor]:
    """The tensors of a saved `state_dict`, on the CPU."""
    if not path.is_file():
        raise ModelError(f"{path}: no such model file")
    content = path.read_bytes()
    old, new = (start.startswith(content[: len(start)]) for start in (_OLD_START, _ZIP_START))
    if not (old or new):
        raise ModelError(f"{path}: not a PyTorch file")
    file = io.BytesIO(content)
    try:
        if old:
            return _load_old(file)
        if not zipfile.is_zipfile(io.BytesIO(content)):  # A zip's index is at its end.
            raise EOFError
        stored = torch.load(file, "cpu", weights_only=True)
        return {str(name): value for name, value in stored.items() if isinstance(value, Tensor)}
    except Exception as error:  # A damaged pickle can raise any.
        if isinstance(error, EOFError) or "pickle data was truncated" in str(error):
            raise ModelError(f"{path}: cut short. Fetch it again.") from error
        raise ModelError(f"{path}: holds more than plain tensors by name, or is damaged") from error


def _load_old(file: io.BytesIO) -> dict[str, Tensor]:
    """The format before PyTorch 1.6, which `weights_only` refuses: five pickles, then the data."""
    types: dict[str, torch.dtype] = {}

    class Describer(pickle.Unpickler):
        """Builds containers alone. A tensor becomes (storage's key, size, stride, offset)."""

        def find_class(self, module: str, name: str) -> Any:
            match module, name:
                case "collections", "OrderedDict":
                    return OrderedDict
                case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                    return lambda key, offset, size, stride, *_: (key, size, stride, offset)
                case "torch._utils", "_rebuild_parameter":
                    return lambda tensor, *_: tensor
                case "torch" | "torch.cuda", _ if name in _TYPES:
                    return _TYPES[name]
            raise pickle.UnpicklingError(f"{module}.{name} is no tensor")

        def persistent_load(self, saved: Any) -> Any:
            match saved:
                case "storage", dtype, key, _, _, None:
                    types[key] = dtype
                    return key
            raise pickle.UnpicklingError("not a whole storage")

    def read(size: int) -> bytearray:
        if len(data := bytearray(file.read(size))) < size:
            raise EOFError
        return data

    *_, stored, keys = [Describer(file, encoding="latin1").load() for _ in range(5)]
    storages = {}
    for key in keys:
        dtype = types[key]
        data = read(int.from_bytes(read(8), "little") * dtype.itemsize)
        storages[key] = torch.frombuffer(data, dtype=dtype) if data else torch.empty(0, dtype=dtype)
    return {
        str(name): storages[value[0]].as_strided(*value[1:])
        for name, value in stored.items()
        if isinstance(value, tuple)
    }
