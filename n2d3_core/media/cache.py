"""Keep costly results on disk, under a digest of what they were computed from."""

import contextlib
import hashlib
import io
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from n2d3_core.media import atomic
from n2d3_core.media.paths import cache_folder


def disk_cached(label: str, inputs: Sequence[np.ndarray], compute: Callable[[], Tensor]) -> Tensor:
    """`compute()` on the CPU. `label` and `inputs` must say all that decides its value."""
    digest = hashlib.sha256(label.encode())
    for array in inputs:
        digest.update(repr((array.shape, array.dtype)).encode())
        digest.update(np.ascontiguousarray(array).data)
    name = digest.hexdigest()
    file = cache_folder() / "features" / name[:2] / f"{name[2:32]}.npy"
    with contextlib.suppress(OSError, ValueError, EOFError):
        return torch.from_numpy(np.load(file))
    value, content = compute().cpu(), io.BytesIO()
    np.save(content, value.numpy())
    with contextlib.suppress(OSError):  # A read-only home folder only costs time.
        atomic.write_bytes(file, content.getvalue(), durable=False)
    return value
