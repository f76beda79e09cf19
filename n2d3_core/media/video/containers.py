"""The kinds of video file that we read and write."""

from pathlib import Path
from typing import Any

CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".3gp": "3gp",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
    ".ts": "mpegts",
    ".mts": "mpegts",
    ".m2ts": "mpegts",
}
MOTION_JPEG_SUFFIXES = frozenset({".mjpeg", ".mjpg"})
VIDEO_SUFFIXES = MOTION_JPEG_SUFFIXES | {
    *CONTAINERS,
    *(".mpg", ".mpeg", ".vob", ".mod", ".wmv", ".asf", ".flv", ".mxf", ".ogv", ".dv"),
    *(".dav", ".264", ".h264", ".265", ".h265", ".hevc"),
}
NO_VIDEO = "not a video, or cut short"
# A playlist under a video's name would make FFmpeg open other files and addresses.
_READING = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,mxf,ogg,dv,dhav,h264,hevc,mjpeg",
    "protocol_whitelist": "file",
}
_SURE = 25  # Below this score of FFmpeg's, any bytes may pass for a video.


def open_video(path: Path) -> Any:
    import av

    motion_jpeg = path.suffix.lower() in MOTION_JPEG_SUFFIXES
    return av.open(path, format="mjpeg" if motion_jpeg else None, container_options=_READING)


def picture_tracks(file: Any) -> list[Any]:
    """The video tracks, which a cover picture is not."""
    import av

    return [s for s in file.streams.video if not s.disposition & av.stream.Disposition.attached_pic]


def holds_video(path: Path) -> bool:
    import av

    try:
        with open_video(path) as file:
            return file.probe_score >= _SURE and bool(picture_tracks(file))
    except av.FFmpegError:
        return False
