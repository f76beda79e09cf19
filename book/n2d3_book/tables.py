"""The measured results that the book shows, and what their scores are called."""

from pathlib import Path

from n2d3_core.media.paths import project_folder

_LABELS = {
    "kid": "KID × 1000 ↓",
    "fid": "FID ↓",
    "clip": "CLIP distance ↓",
    "lpips": "LPIPS ↓",
    "ssim": "SSIM ↑",
    "objects": "objects, % ↑",
    "ap": "detector's AP, % ↑",
    "ap_light": "its AP for lights, % ↑",
    "colours_stay": "colour kept ↑",
    "signals_stay": "signals kept ↑",
    "trees_and_buildings_stay": "trees kept ↑",
    "faces_stay": "faces kept ↑",
    "scraps_in_the_sky": "scraps ↓",
    "sky_indoors": "blue in a room ↓",
    "days_change": "day's change ↓",
}


def score_label(score: str) -> str:
    """With its scale and direction. The tasks' scores are all better when higher."""
    words = score.replace("_", " ").replace("miou", "mIoU").replace("ap50", "AP")
    return _LABELS.get(score, f"{words} ↑")


def tables_folder() -> Path:
    return project_folder() / "book" / "tables"
