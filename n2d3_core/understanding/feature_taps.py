"""Read the deep features and the outputs of someone else's network, without knowing its class."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from n2d3_core.errors import ModelError
from n2d3_core.understanding.network import TaskNetwork

_FEWEST_BLOCKS = 4
_ENOUGH_WEIGHTS = 0.3
_OUTPUTS = "logits", "out"  # As transformers and torchvision name them.


class Responses(NamedTuple):
    """A detector has no `outputs`: its boxes come in no fixed order, so cannot be compared."""

    features: list[Tensor]
    outputs: list[Tensor]


class Taps(NamedTuple):
    """The names of two late parts of the backbone, and of all modules that end before the last."""

    parts: list[str]
    earlier: list[str]


def find_taps(model: nn.Module, inputs: Tensor) -> Taps:
    """The last two stages that halve the picture or, if those come early, two late blocks."""
    calls: list[tuple[str, Sequence[int], Sequence[int]]] = []

    def note(name: str, _: nn.Module, given: tuple[Any, ...], output: Any) -> None:
        if given and isinstance(given[0], Tensor) and isinstance(output := _first(output), Tensor):
            calls.append((name, given[0].shape, output.shape))

    try:
        with torch.no_grad(), _hooked(model, [name for name, _ in model.named_modules()], note):
            _run(model, inputs)
    except (RuntimeError, TypeError, ValueError, AssertionError) as error:
        raise ModelError(
            f"{type(model).__name__} cannot take pictures of shape {tuple(inputs.shape)}: {error}\n"
            "If it needs one size, pass size=(height, width)."
        ) from error

    names = [name for name, _, _ in calls]
    backbone = next((n for n, _ in model.named_modules() if n.split(".")[-1] == "backbone"), "")
    maps = [name for name, _, after in calls if len(after) > 2 and name.startswith(backbone)]
    options = [_stages(calls)[-2:], *_late_blocks(model, maps)]
    if not (options := [parts for parts in options if len(parts) == 2]):
        raise ModelError(
            f"{type(model).__name__} has neither two modules that halve a feature map, nor a list "
            f"of {_FEWEST_BLOCKS} transformer blocks, so it has no backbone to adapt."
        )
    in_backbone = max(1, _count([model.get_submodule(backbone)]))

    def reach(parts: list[str]) -> float:
        """The share of the backbone that has had its say by then, up to what is enough."""
        passed = (model.get_submodule(name) for name in names[: names.index(parts[-1]) + 1])
        return min(_count(passed) / in_backbone, _ENOUGH_WEIGHTS)

    # In a dilated or a hybrid network, the last halving comes long before the backbone ends.
    parts = max(options, key=reach)
    return Taps(parts, [n for n in names[: names.index(parts[-1])] if not _inside(n, parts[-1])])


def read_responses(model: nn.Module, parts: Sequence[str], inputs: Tensor) -> Responses:
    features: list[Tensor] = []

    def keep(_: str, __: nn.Module, ___: Any, output: Any) -> None:
        features.append(_first(output).clone())  # An activation that follows may work in place.

    with _hooked(model, parts, keep):
        result = _run(model, inputs)
    named = result if isinstance(result, Mapping) else {"out": _first(result)}
    keys = () if "pred_boxes" in named else _OUTPUTS
    outputs = [named[key] for key in keys if isinstance(named.get(key), Tensor)]
    return Responses(features, [output for output in outputs if output.is_floating_point()])


def _run(model: nn.Module, inputs: Tensor) -> Any:
    # Our own networks' `forward` also averages over mirror images, at twice the cost.
    return model.head(model.encode(inputs)[0]) if isinstance(model, TaskNetwork) else model(inputs)


def _stages(calls: Sequence[tuple[str, Sequence[int], Sequence[int]]]) -> list[str]:
    """The outermost modules that halve a map, for as long as the maps keep shrinking."""
    halving = [
        (name, after[2])
        for name, before, after in calls
        if len(before) == len(after) == 4
        and all(
            abs(old / 2 - new) <= 1 and 1 < new < old
            for old, new in zip(before[2:], after[2:], strict=True)
        )
    ]
    stages: dict[int, str] = {}
    for name, height in halving:
        if stages and height > min(stages):
            break
        if height not in stages or _inside(stages[height], name):
            stages[height] = name
    return list(stages.values())


def _late_blocks(model: nn.Module, maps: Sequence[str]) -> Iterator[list[str]]:
    """Of each module with several blocks that give such `maps`: a late one, and the last."""
    for name, module in model.named_modules():
        weighty = (child for child, block in module.named_children() if _count([block]))
        blocks = [path for child in weighty if (path := f"{name}.{child}".lstrip(".")) in maps]
        if len(blocks) >= _FEWEST_BLOCKS:
            blocks.sort(key=maps.index)
            yield [blocks[len(blocks) * 3 // 4 - 1], blocks[-1]]


def _count(modules: Iterable[nn.Module]) -> int:
    return sum(weight.numel() for weight in {w for module in modules for w in module.parameters()})


def _hooked(
    model: nn.Module, names: Sequence[str], hook: Callable[..., None]
) -> contextlib.ExitStack:
    stack = contextlib.ExitStack()
    for name in names:
        stack.enter_context(model.get_submodule(name).register_forward_hook(partial(hook, name)))
    return stack


def _inside(name: str, outer: str) -> bool:
    return name.startswith(f"{outer}.")


def _first(output: Any) -> Any:
    return output[0] if isinstance(output, tuple) and output else output
