"""Digests of the code that a run trains with, so that an edited loss is not taken for the old one.

They are of the bytecode, which is what runs, and has neither comments nor line numbers.
"""

import contextlib
import dis
import functools
import hashlib
import importlib.metadata
import operator
import platform
import site
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

_PLAIN = (
    str | bytes | int | float | complex | slice | range | Enum | np.generic | torch.dtype | None
)
_STATEFUL = nn.Module | SimpleNamespace | Namespace  # Libraries' objects whose attributes count.
_STATEFUL_PACKAGES = ("torch.distributions", "torchvision.transforms")
_AT_TEST_TIME = ("postprocess", "infer")
_NAMING = {*dis.hasconst, *dis.hasname}
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


class CodeDigests(NamedTuple):
    """Each part's digest. They can be compared only within the `versions` that made them."""

    versions: str
    digests: dict[str, str]

    @classmethod
    def of(cls, parts: Mapping[str, object]) -> "CodeDigests":
        release = "from a clone"
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            release = importlib.metadata.version("n2d3")
        versions = f"N2D3 {release}, Python {platform.python_version()}"
        return cls(versions, {name: digest(part) for name, part in parts.items()})

    def comparable_with(self, stored: Any) -> bool:
        return isinstance(stored, dict) and stored.get("versions") == self.versions

    def changed_since(self, stored: Any) -> list[str]:
        """The parts that are known to differ from those in a config.json."""
        before = stored.get("digests", {}) if self.comparable_with(stored) else self.digests
        return [name for name, now in self.digests.items() if before.get(name) != now]


def digest(root: object, whole: bool = False) -> str:
    """Of `root` and all that it names: helpers, classes, constants and tensors.

    What belongs to an installed library counts by its name alone. A head's methods for test time
    count only in a `whole` digest.
    """
    result, pending = hashlib.sha256(), [root]
    seen: dict[int, tuple[int, object]] = {}  # Holds each object, so that no other takes its id.
    while pending:
        value = pending.pop()
        if isinstance(value, _PLAIN):
            result.update(value if isinstance(value, bytes) else ascii(value).encode())
        elif id(value) not in seen:
            if not isinstance(value, tuple | frozenset | CodeType):  # These are shared by chance.
                seen[id(value)] = len(seen), value
            pending += [type(value).__name__, *_parts(value, () if whole else _AT_TEST_TIME)]
        else:
            pending.append(seen[id(value)][0])
        result.update(b"\0")
    return result.hexdigest()[:12]


def _parts(value: Any, skipped: tuple[str, ...]) -> list[Any]:
    """What the behaviour of `value` depends on."""
    match value:
        case list() | tuple():
            return [len(value), *value]
        case set() | frozenset():
            return sorted(value, key=ascii)
        case dict():
            return list(value.items())
        case PurePath():
            return [value.name if value.is_absolute() else value.as_posix()]  # A run may move.
        case np.ndarray():
            return [value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
        case Tensor():
            raw = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8)
            return [tuple(value.shape), raw.numpy()]
        case CodeType():  # By value and not by index, which a docstring shifts.
            steps = dis.get_instructions(value)
            return [(s.opname, s.argval if s.opcode in _NAMING else s.arg) for s in steps]
        case operator.attrgetter() | operator.itemgetter() | operator.methodcaller():
            return [repr(value)]
        case MethodType():
            return [value.__func__, value.__self__]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case property():
            return [value.fget]
        case functools.cached_property():
            return [value.func]
        case ModuleType():
            return [] if _is_editable(value.__name__) else [value.__name__]
        case FunctionType() if _is_editable(value.__globals__.get("__name__")):
            return _function_parts(value)
        case _ if hasattr(value, "__wrapped__") and not isinstance(value, type):
            return [value.__wrapped__]  # Under a library's decorator.
        case type() if _is_editable(value.__module__):
            members = [(name, m) for name, m in vars(value).items() if name not in skipped]
            own = {name: _unhooked(m) for name, m in members if _matters(name, m)}
            return [value.__bases__, own]
        case _ if _has_state(value):
            return [type(value), object.__getstate__(value)]
    return [getattr(value, "__qualname__", None)]


def _unhooked(member: Any) -> Any:
    """PyTorch wraps an optimiser's `step` when the first one of its class is made."""
    hooked = isinstance(member, FunctionType) and getattr(member, "hooked", False)
    return member.__wrapped__ if hooked else member


def _has_state(value: object) -> bool:
    module = type(value).__module__
    stateful = isinstance(value, _STATEFUL) or module.startswith(_STATEFUL_PACKAGES)
    return stateful or _is_editable(module)


def _function_parts(function: FunctionType) -> list[Any]:
    code, named = function.__code__, []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # Not yet assigned.
            named.append(cell.cell_contents)
    instructions = list(_instructions(code))
    names = [step.argval for step in instructions if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    named += [function.__globals__.get(name) for name in names]
    attributes = dict.fromkeys(step.argval for step in instructions if step.opcode in dis.hasname)
    for module in named:  # It grows, for `package.module.function`.
        if isinstance(module, ModuleType) and _is_editable(module.__name__):
            members = [vars(module).get(name) for name in attributes]
            named += [member for member in members if not any(member is n for n in named)]
    defaults = function.__defaults__, function.__kwdefaults__
    return [code, defaults, named, vars(function)]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _matters(name: str, member: object) -> bool:
    """Not what Python notes about a class, such as its first line and its annotations."""
    return not name.startswith("__") or (callable(member) and not name.startswith("__annotate"))


def _is_editable(module_name: str | None) -> bool:
    """Whether a module is N2D3's or the user's, as a notebook is, and not a library's."""
    package = (module_name or "").partition(".")[0]
    if package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == "n2d3_core" or not file.startswith(_LIBRARIES)
