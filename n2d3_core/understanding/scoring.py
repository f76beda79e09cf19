"""Run a task's network on the held-out examples, and give what its `metrics.json` holds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from n2d3_core.augment.synthetic_night import synthetic_night
from n2d3_core.datasets.layout import Example, LabelledSet
from n2d3_core.evaluation.engine import Engine, Prediction, tallies_of
from n2d3_core.evaluation.estimates import bootstrap, bootstrap_gain
from n2d3_core.media.tensors import to_array, to_tensor
from n2d3_core.progress import Progress, silent
from n2d3_core.understanding.network import TaskNetwork

Enhancer = Callable[[Tensor], Tensor]
_PIXELS_IN_A_BATCH = 2**18
_MOST_PICTURES_FOR_OTHER_LIGHTS = 500


class Condition(NamedTuple):
    """Examples, and what is done to their whole pictures first, such as darkening."""

    examples: Sequence[Example]
    change: Callable[[np.ndarray], np.ndarray] = lambda picture: picture


def score_network(
    network: TaskNetwork,
    data: LabelledSet,
    enhancer: Enhancer | None = None,
    progress: Progress = silent,
    bfloat16: bool = False,
    lights: Sequence[float] | None = None,
) -> dict[str, Any]:
    """Each score, such as `night_top1`, with its margin and what it follows from.

    A small synthetic night is also scored at other `lights`: by default, the task's.
    """
    metric, engine = network.task.score, Engine(progress)
    nights = list(dict.fromkeys(example.path for example in data.night))
    few = data.synthetic_night and len(nights) <= _MOST_PICTURES_FOR_OTHER_LIGHTS
    lights = network.task.other_lights if lights is None else lights
    by_light = {light: f"light {light}" for light in lights if few} | {data.light: "night"}
    conditions = {row: night(network, data, light) for light, row in by_light.items()}
    conditions["day"] = Condition(data.day)
    if enhancer:
        conditions["night_enhanced"] = night(network, data, data.light, enhancer)
    each = groupby(predict(network, conditions, engine, bfloat16), _row_and_picture)
    cases = ((row, path, [found for _, found in group]) for (row, path), group in each)
    rows = engine.tally(cases, {"task": metric})

    parts = {
        "day": ("day", dict.fromkeys(example.path for example in data.day)),
        "night": ("night", nights),
        "night_tuning_half": ("night", [path for path in nights if path in data.tuning]),
        "night_other_half": ("night", [p for p in nights if data.tuning and p not in data.tuning]),
        "night_enhanced": ("night_enhanced", nights),
    }
    tallies = {part: tallies_of("task", rows[row], paths) for part, (row, paths) in parts.items()}
    scores = {part: metric.statistics(found) if found else {} for part, found in tallies.items()}
    estimates = {
        f"{part}_{name}": bootstrap(score, len(tallies[part]))
        for part in parts
        for name, score in scores[part].items()
    }
    for name, enhanced in scores["night_enhanced"].items():
        gain = bootstrap_gain(scores["night"][name], enhanced, len(tallies["night"]))
        estimates[f"enhancer_gain_{name}"] = gain

    details: dict[str, dict[str, Any]] = defaultdict(dict)
    if metric.detail:
        sides = (part for part in ("day", "night") if scores[part])
        details[metric.detail] = {part: metric.details(tallies[part]) for part in sides}
    if few and network.task.other_lights and scores["night"]:
        for light, row in sorted(by_light.items()):
            found = tallies_of("task", rows[row], nights)
            for name, score in metric.statistics(found).items():
                details[f"{name}_by_light"][str(light)] = score(torch.arange(len(found)))
    kind = "synthetic: day examples, darkened" if data.synthetic_night else "real examples"
    return {
        **{name: estimate.value for name, estimate in estimates.items()},
        "margins": {name: estimate.margin for name, estimate in estimates.items()},
        **details,
        "protocol": {
            "day": f"{len(data.day)} held-out examples",
            "night": f"{len(data.night)} {kind}",
            "margins": "half of a 95% bootstrap interval over pictures",
        },
        "unreadable": engine.left_out.messages,
    }


def night(
    network: TaskNetwork, data: LabelledSet, light: float, enhancer: Enhancer | None = None
) -> Condition:
    """The set's night: darkened to `light` if it is synthetic, and then perhaps enhanced."""
    whole = not any(example.corners for example in data.night)

    def change(picture: np.ndarray) -> np.ndarray:
        if data.synthetic_night:
            if whole and network.task.before_darkening:
                picture = network.task.before_darkening(picture, network.config)
            picture = synthetic_night(picture, light)
        if enhancer:
            picture = to_array(enhancer(to_tensor(picture).to(network.statistics.device)))[0]
        return picture

    return Condition(data.night, change)


@torch.inference_mode()
def predict(
    network: TaskNetwork,
    conditions: Mapping[str, Condition],
    engine: Engine,
    bfloat16: bool = False,
) -> Iterator[tuple[str, Prediction]]:
    """A prediction for each condition's examples, picture by picture, with its name."""
    inputs = _inputs(network, conditions, engine)
    for shape, alike in groupby(inputs, lambda item: item[1].seen.shape):
        while batch := list(islice(alike, max(1, _PIXELS_IN_A_BATCH // shape[1:].numel()))):
            outputs = network.infer(torch.stack([case.seen for _, case in batch]), bfloat16)
            for (row, case), output in zip(batch, outputs, strict=True):
                answer = network.head.postprocess(output, case.size)
                yield row, case._replace(seen=case.seen.cpu(), predicted=answer.cpu())


def _inputs(
    network: TaskNetwork, conditions: Mapping[str, Condition], engine: Engine
) -> Iterator[tuple[str, Prediction]]:
    """Predictions with nothing predicted yet."""
    wanted: dict[Path, dict[str, list[Example]]] = defaultdict(lambda: defaultdict(list))
    for row, condition in conditions.items():
        for example in condition.examples:
            wanted[example.path][row].append(example)
    as_stored = {e.path for each in conditions.values() for e in each.examples if e.as_stored}
    classes, pending = len(network.classes), torch.empty(0)
    for path, picture in engine.decode(wanted, "held out", as_stored):
        for row, examples in wanted[path].items():
            changed = conditions[row].change(picture)
            for example in examples:
                with engine.leaving_out():
                    pixels, label = example.cut_from(changed, classes)
                    seen = network.preprocess(to_tensor(pixels).to(network.statistics.device))[0]
                    truth = torch.from_numpy(label)
                    yield row, Prediction(example, seen, pixels.shape[:2], classes, truth, pending)


def _row_and_picture(item: tuple[str, Prediction]) -> tuple[str, Path]:
    return item[0], item[1].example.path
