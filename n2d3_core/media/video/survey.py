"""What a pass over a file's packets, without decoding, tells of its clocks and its damage."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from n2d3_core.media.video.containers import open_video, picture_tracks

OUT_OF_ORDER = 4  # A step back of this many frames is no new clock.
WITHOUT_SHOWING_TIMES = ("avi", "asf")  # They say only when to decode a frame.
_GAP_SECONDS, _MISSING_SECONDS = 0.1, 0.25
_SEGMENT = bytes.fromhex("18538067")  # In Matroska, the length of all the rest follows this.


@dataclass
class Survey:
    """Times are in seconds, and tracks are known by their index."""

    damaged: bool = False
    starts: dict[int, float] = field(default_factory=dict)
    with_gaps: set[int] = field(default_factory=set)
    restarts: list[float] = field(default_factory=list)
    """Files that were joined start their clocks again. This is added after each such place."""


def survey(source: Path) -> Survey:
    import av

    found, ends = Survey(), dict[int, float]()
    with open_video(source) as file, _errors_logged() as errors:
        video, kind = picture_tracks(file)[0], file.format.name.partition(",")[0]
        period = float(1 / (video.guessed_rate or 25))
        with contextlib.suppress(av.FFmpegError):  # The tracks will meet it too.
            for packet in file.demux():
                if (
                    not packet.size
                    or (time := packet.pts if packet.dts is None else packet.dts) is None
                ):
                    continue
                index, now = packet.stream.index, float(time * packet.time_base)
                length = float((packet.duration or 0) * packet.time_base) or period
                shown = (
                    now
                    if packet.pts is None or kind in WITHOUT_SHOWING_TIMES
                    else packet.pts * packet.time_base
                )
                found.starts.setdefault(index, float(shown))
                if (step := now - ends.get(index, now)) > _GAP_SECONDS:
                    found.with_gaps.add(index)
                elif index == video.index and step < -OUT_OF_ORDER * max(length, _GAP_SECONDS / 2):
                    found.restarts.append(sum(found.restarts[-1:]) - step)
                ends[index] = now + length
        end = max(ends.values(), default=0)
        found.damaged = any(
            name == file.format.name for _, name, _ in errors
        ) or _is_shorter_than_stated(file, kind, source, end)
    return found


@contextlib.contextmanager
def _errors_logged() -> Iterator[list[tuple[int, str, str]]]:
    """FFmpeg skips a damaged stretch of a file, and only its log says so."""
    import av.logging

    level, skipping = av.logging.get_level(), av.logging.get_skip_repeated()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as errors:
            yield errors
    finally:
        av.logging.set_level(level)
        av.logging.set_skip_repeated(skipping)


def _is_shorter_than_stated(file: Any, kind: str, source: Path, end: float) -> bool:
    size, ends_early = source.stat().st_size, end < (file.duration or 0) / 1e6 - _MISSING_SECONDS
    if kind == "mov":
        last = [stream.index_entries[-1] for stream in file.streams if len(stream.index_entries)]
        return any(entry.pos + entry.size > size for entry in last)
    with source.open("rb") as opened:
        head = opened.read(256)
    if kind == "avi":  # A recorder that cannot go back to its header leaves all bits set.
        length = int.from_bytes(head[4:8], "little")
        return 0 < length < 2**32 - 1 and (size < length or ends_early)
    if kind == "matroska" and _SEGMENT in head:
        start = head.index(_SEGMENT) + len(_SEGMENT)
        digits = 9 - head[start].bit_length()
        unknown = 2 ** (7 * digits) - 1
        length = int.from_bytes(head[start : start + digits]) & unknown
        return bool(length != unknown and size < start + digits + length)
    return kind == "flv" and ends_early
