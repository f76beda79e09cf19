"""The README's table of results, from the stored tables."""

import json
import re
from collections.abc import Iterator, Mapping

from n2d3_book.page import stored_table
from n2d3_book.tables import tables_folder
from n2d3_core.evaluation.scoring import UNTRANSLATED

_HEADER = "| Score | Untouched | A simple control | Ours |\n|---|--:|--:|--:|\n"
_TRANSLATION = {
    "kid": "Translation: KID × 1000 from BDD100K's nights to its days ↓",
    "clip": "Translation: the same distance by CLIP ↓",
    "ap": "Translation: AP of a COCO detector, % ↑",
    "objects": "Translation: objects that a day-fitted classifier recognises, % ↑",
}
_ENHANCEMENT = {"psnr": "Enhancement: PSNR on LOL, dB ↑", "lpips": "Enhancement: LPIPS on LOL ↓"}
_TASKS = {
    "segment": "UniPrior's segmenter: mIoU on real nights, % ↑",
    "detect_faces": "UniPrior's face detector: AP in a synthetic night, % ↑",
}


def with_headlines(readme: str) -> str:
    rows = [
        *_method_rows("translator", "bdd100k", _TRANSLATION, "gamma 0.45", "long"),
        *_method_rows("enhancer_scores", "lol", _ENHANCEMENT, "plain control", "learnt"),
        *_task_rows(),
    ]
    return re.sub(re.escape(_HEADER) + r"(\|.*\n)*", _HEADER + "".join(rows), readme)


def _method_rows(
    table: str, part: str, labels: Mapping[str, str], control: str, ours: str
) -> Iterator[str]:
    rows = json.loads((tables_folder() / f"{table}.json").read_bytes())[part]["rows"]
    for score, label in labels.items():
        values = (rows[method][score]["value"] for method in (UNTRANSLATED, control, ours))
        yield _row(label, control.replace("plain control", "curve and filter"), *values)


def _task_rows() -> Iterator[str]:
    runs = stored_table("uniprior").query("table == 'methods'")
    label = "UniPrior's classifier: balanced accuracy on real nights, % ↑"
    scores = {label: runs.groupby("variant").night_balanced_accuracy.mean()}
    for task, label in _TASKS.items():
        scores[label] = stored_table(task).query("test == 'night'").set_index("method").value
    for label, by_method in scores.items():
        yield _row(label, "dark twins alone", *by_method[["day_only", "twins", "full"]])


def _row(label: str, control: str, *values: float) -> str:
    untouched, simple, ours = (f"{value:.{3 if max(values) < 1 else 1}f}" for value in values)
    return f"| {label} | {untouched} | {simple} ({control}) | {ours} |\n"
