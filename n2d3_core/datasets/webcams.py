"""Fixed cameras, such as those of AMOS (Jacobs et al., 2007). They are only for scoring."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from n2d3_core.datasets.layout import (
    Dataset,
    MissingDataError,
    NightAndDay,
    find_child,
    pictures_in,
)

LAYOUT = "CAMERA/night/ and CAMERA/day/, for each camera"
SOURCE = "any fixed cameras, such as those of AMOS (Jacobs et al., 2007)"


@dataclass(frozen=True)
class Webcams(Dataset):
    cameras: Mapping[str, NightAndDay] = field(default_factory=dict)


def read(root: Path) -> Webcams:
    """Every second night is held out, as a camera's neighbouring frames are much alike."""
    cameras = {
        folder.name: NightAndDay(pictures_in(folder, "night")[::2], pictures_in(folder, "day"))
        for folder in sorted(root.glob("[!.]*/"))
        if find_child(folder, "night") or find_child(folder, "day")
    }
    if not cameras:
        raise MissingDataError(f"{root} holds no camera's folder")
    night = [path for camera in cameras.values() for path in camera.night]
    day = [path for camera in cameras.values() for path in camera.day]
    return Webcams(NightAndDay([], []), NightAndDay(night, day), cameras=cameras)
