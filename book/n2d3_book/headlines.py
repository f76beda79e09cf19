"""The README's figures, from the stored tables."""

import json
import re
from collections.abc import Iterator, Mapping

from n2d3_book.page import stored_table
from n2d3_book.tables import tables_folder
from n2d3_core.evaluation.scoring import UNTRANSLATED

_HEADER = "| Score | Untouched | A simple control | Ours |\n|---|--:|--:|--:|\n"
_RATES = re.compile(r"at \d+ frames a second, or at \d+ with")
_TRANSLATION = {
    "kid": "Translation: KID × 1000 from BDD100K's nights to its days ↓",
    "clip": "Translation: the same distance by CLIP ↓",
    "ap": "Translation: AP of a COCO detector, % ↑",
    "objects": "Translation: objects that a day-fitted classifier recognises, % ↑",
}
_ENHANCEMENT = {"psnr": "Enhancement: PSNR on LOL, dB ↑", "lpips": "Enhancement: LPIPS on LOL ↓"}
_STUDIES = {
    ("uniprior", "night_balanced_accuracy"): "classifier: balanced accuracy on real nights",
    ("segmentation", "night_miou"): "segmenter: mIoU on real nights",
}


def with_headlines(readme: str) -> str:
    rows = [
        *_method_rows("translator", "bdd100k", _TRANSLATION, "gamma 0.45", "long"),
        *_method_rows("enhancer_scores", "lol", _ENHANCEMENT, "plain control", "learnt"),
        *_task_rows(),
        _adaptation_row(),
    ]
    readme = _RATES.sub(_frame_rates(), readme)
    return re.sub(re.escape(_HEADER) + r"(\|.*\n)*", _HEADER + "".join(rows), readme)


def _method_rows(
    table: str, part: str, labels: Mapping[str, str], control: str, ours: str
) -> Iterator[str]:
    rows = json.loads((tables_folder() / f"{table}.json").read_bytes())[part]["rows"]
    for score, label in labels.items():
        values = (rows[method][score]["value"] for method in (UNTRANSLATED, control, ours))
        yield _row(label, control.replace("plain control", "curve and filter"), *values)


def _task_rows() -> Iterator[str]:
    scores = {
        label: stored_table(study).groupby("variant")[score].mean()
        for (study, score), label in _STUDIES.items()
    }
    faces = stored_table("detect_faces").query("test == 'night'").set_index("method").value
    for label, by_method in (scores | {"face detector: AP in a synthetic night": faces}).items():
        values = by_method[["day_only", "twins", "full"]]
        yield _row(f"UniPrior's {label}, % ↑", "dark twins alone", *values)


def _adaptation_row() -> str:
    night = stored_table("adapt_detr").set_index("test").loc["night"]
    fronts = stored_table("front_ends").set_index(["nights", "score", "input"]).value
    label = "`adapt`, without labels: AP of a COCO detector at night, % ↑"
    return _row(label, "`enhance`", night.before, fronts["all", "ap50", "enhanced"], night.after)


def _frame_rates() -> str:
    frames = stored_table("speed_frames")
    rates = 1000 / frames.set_index(frames.columns[0])["ms a frame"]
    long, fast = (rates[f"`n2d3 translate{x}`, JPEG files"] for x in ("", " --model fast"))
    return f"at {long:.0f} frames a second, or at {fast:.0f} with"


def _row(label: str, control: str, *values: float) -> str:
    untouched, simple, ours = (f"{value:.{3 if max(values) < 1 else 1}f}" for value in values)
    return f"| {label} | {untouched} | {simple} ({control}) | {ours} |\n"
