"""Change each frame of a video, and keep its timing, rotation and sound."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from n2d3_core.errors import PictureError
from n2d3_core.io import MAX_PIXELS, atomic
from n2d3_core.io.threads import map_ahead

_CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
    ".ts": "mpegts",
    ".mts": "mpegts",
}
VIDEO_SUFFIXES = frozenset(_CONTAINERS)
_ENCODERS = {
    "webm": ("libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8"}),
    "avi": ("libx264", {"crf": "18", "preset": "superfast", "bf": "0"}),  # It cannot reorder.
}
_H264 = "libx264", {"crf": "18", "preset": "superfast"}
_NO_VIDEO = "not a video, or cut short"
_BT709, _LIMITED_RANGE = 1, 1
# A playlist under a video's name would make FFmpeg open other files and addresses.
_READING = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}

Frames = Iterator[np.ndarray]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def convert_video(source: Path, target: Path, change: Callable[[Frames], Frames]) -> None:
    """`change` gets the upright RGB frames as a stream, and gives as many back."""
    import av

    try:
        reader = av.open(source, container_options=_READING)
    except av.FFmpegError as error:
        reason = error.strerror if isinstance(error, OSError) else _NO_VIDEO
        raise PictureError(f"{source}: {reason}") from error
    container = _CONTAINERS[target.suffix.lower()]
    try:
        with (
            reader,
            atomic.replacing(target) as partial,
            av.open(partial, "w", format=container) as writer,
        ):
            _convert(reader, writer, _ENCODERS.get(container, _H264), change)
    except (av.FFmpegError, ValueError) as error:
        if isinstance(error, OSError):
            raise
        raise PictureError(f"{source}: {getattr(error, 'strerror', error)}") from error


def _convert(
    reader: Any,
    writer: Any,
    encoder: tuple[str, dict[str, str]],
    change: Callable[[Frames], Frames],
) -> None:
    import av

    if (video := reader.streams.best("video")) is None or video.cctx is None:
        raise ValueError(_NO_VIDEO)
    if video.cctx.width * video.cctx.height > MAX_PIXELS:
        raise ValueError(f"its frames have over {MAX_PIXELS:,} pixels")
    encoded = writer.add_stream(encoder[0], video.guessed_rate or 25, encoder[1])
    sounds = {stream: writer.add_stream_from_template(stream) for stream in reader.streams.audio}
    # What was read and is not yet written, in the file's order: sound, and frames for their times.
    waiting: deque[Any] = deque()

    def frames() -> Iterator[Any]:
        for packet in reader.demux(video, *sounds):
            if packet.stream is video:
                if packet.is_corrupt:
                    raise ValueError("it is damaged, or cut short")
                for frame in packet.decode():
                    waiting.append(frame)
                    yield frame
            elif packet.size:
                waiting.append(packet)

    def write_sound() -> None:
        while waiting and isinstance(waiting[0], av.Packet):
            packet = waiting.popleft()
            packet.stream = sounds[packet.stream]
            writer.mux(packet)

    decoded = frames()
    if (first := next(decoded, None)) is None:
        raise ValueError("it has no frames")
    turns, width, height = round(first.rotation / 90), first.width, first.height
    _describe(encoded, video, first)

    def upright(frame: Any) -> np.ndarray:
        array = frame.to_ndarray(format="rgb24", width=width, height=height)
        return np.ascontiguousarray(np.rot90(array, turns))

    def to_frame(result: np.ndarray) -> Any:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(result, -turns)), "rgb24")
        return frame.reformat(
            format=encoded.cctx.pix_fmt, dst_colorspace="ITU709", dst_color_range="MPEG"
        )

    results = change(map(upright, itertools.chain([first], decoded)))
    durations, previous = {}, None
    for frame in itertools.chain(map_ahead(to_frame, results, threads=1), [None]):
        write_sound()
        if frame:
            original = waiting.popleft()
            # AVI and raw streams can have no times, or times in the order of decoding.
            if original.pts is None or (previous is not None and original.pts <= previous):
                original.pts = 0 if previous is None else previous + max(1, original.duration)
            frame.pts = previous = original.pts
            frame.time_base, durations[frame.pts] = video.time_base, original.duration
        for packet in encoded.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            writer.mux(packet)


def _describe(encoded: Any, video: Any, first: Any) -> None:
    encoded.cctx.width, encoded.cctx.height = first.width, first.height
    encoded.cctx.pix_fmt = "yuv444p" if first.width % 2 or first.height % 2 else "yuv420p"
    encoded.time_base = encoded.cctx.time_base = video.time_base
    encoded.cctx.colorspace, encoded.cctx.color_range = _BT709, _LIMITED_RANGE
    encoded.cctx.color_trc = video.cctx.color_trc
    encoded.cctx.color_primaries = video.cctx.color_primaries
    if video.sample_aspect_ratio:
        encoded.cctx.sample_aspect_ratio = video.sample_aspect_ratio
    if matrix := first.side_data.get("DISPLAYMATRIX"):
        encoded.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
