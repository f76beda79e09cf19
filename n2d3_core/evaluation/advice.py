"""A model's scores behind each front end, and which of those to use."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.reports import estimates_to_json, markdown_table

UNTOUCHED = "untouched"
FEWEST_PICTURES = 20  # With fewer, redrawn sets understate the spread.
_MOST_CLASSES_SHOWN = 30
_OF_A_CLASS = {
    "ap": "ap",
    "ap50": "ap50",
    **dict.fromkeys(("top1", "balanced_accuracy"), "recall"),
    **dict.fromkeys(("miou", "pixel_accuracy"), "IoU"),
}
Table = dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class ModelScores:
    """What `evaluate_model` found, in percent. Print it for the tables and the advice.

    Attributes:
        best: The input to use, or None if the scores cannot say.
        advice: The same in words, with its reason.
        score: The score that decides.
        rows: `rows[input][score]` has a `value`, and the `margin` of its 95% interval.
        gains: The same for each score's paired gain over the untouched pictures.
        by_class: `by_class[name][input]` is one class's AP, recall or IoU.
        protocol: How it was measured.
        unreadable: The pictures that were left out, each with its reason.
    """

    best: str | None
    advice: str
    score: str
    rows: Table
    gains: Table
    by_class: dict[str, dict[str, float]]
    protocol: list[str]
    unreadable: list[str]

    def to_json(self) -> dict[str, Any]:
        tables = {"rows": self.rows, "gains": self.gains}
        return asdict(self) | {name: estimates_to_json(table) for name, table in tables.items()}

    def __str__(self) -> str:
        rows: dict[str, dict[str, object]] = {label: {} for label in self.rows}
        for label, row in self.rows.items():
            for name, estimate in row.items():
                gain = self.gains.get(label, {}).get(name)
                rows[label] |= {name: estimate, f"gain in {name}": _signed(gain) if gain else ""}
        tables = [markdown_table(rows)]
        if len(self.by_class) <= _MOST_CLASSES_SHOWN:
            tables += [f"Each class's {_OF_A_CLASS[self.score]}:", markdown_table(self.by_class)]
        return "\n\n".join([*tables, "\n".join(f"- {x}" for x in self.protocol), self.advice])

    def _repr_markdown_(self) -> str:
        return str(self).replace("<", "&lt;")


def advise(
    score: str, values: Mapping[str, float], gains: Mapping[str, Estimate], pictures: int
) -> tuple[str | None, str]:
    """A front end costs time, so it must show a gain whose whole interval is above 0."""
    if not any(value > 0 for value in values.values()):
        return None, (
            f"No advice: {score} is 0 for every input. Check the class names, and how the model "
            "takes its pictures."
        )
    if pictures < FEWEST_PICTURES:
        return None, f"No advice: it needs {FEWEST_PICTURES} pictures, and there are {pictures}."
    helpful = {label: gain for label, gain in gains.items() if gain.value > 0 and _is_clear(gain)}
    best = max(helpful, key=lambda label: helpful[label].value, default=UNTOUCHED)

    def finding(label: str, gain: Estimate) -> str:
        if _is_clear(gain):
            verb = "rises" if gain.value > 0 else "falls"
            return f"{label}, {score} {verb} by {abs(gain.value):.1f} ± {gain.margin:.1f}"
        return f"{label}, it shows no clear change ({_signed(gain)})"

    findings = "; ".join(finding(label, gain) for label, gain in gains.items())
    return best, f"Use the {best} pictures. Against the untouched ones: {findings}."


def _is_clear(gain: Estimate) -> bool:
    return abs(gain.value) > gain.margin + 1e-9  # Equal scores can differ by their rounding.


def _signed(gain: Estimate) -> str:
    return f"{gain.value:+z.1f} ± {gain.margin:.1f}"
