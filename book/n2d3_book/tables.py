"""The measured results that the book shows, and what their scores are called."""

from pathlib import Path

from n2d3_core.media.paths import project_folder

_LABELS = {
    "kid": "KID × 1000 ↓",
    "fid": "FID ↓",
    "lpips": "LPIPS ↓",
    "ssim": "SSIM ↑",
    "objects": "objects, % ↑",
}


def score_label(score: str) -> str:
    """With its scale and direction. Every other score is better when higher."""
    words = score.replace("_", " ").replace("miou", "mIoU").replace("ap50", "AP")
    return _LABELS.get(score, f"{words} ↑")


def tables_folder() -> Path:
    return project_folder() / "book" / "tables"
