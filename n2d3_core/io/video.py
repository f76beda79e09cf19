"""Change each frame of a video, and keep its timing, rotation and sound."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from n2d3_core.errors import PictureError
from n2d3_core.io import MAX_PIXELS, atomic
from n2d3_core.io.high_range import HLG, PQ, tone_mapped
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
_DAMAGED = "it is damaged or cut short"
_OUT_OF_ORDER = 4
_BT709, _LIMITED_RANGE = 1, 1
# A playlist under a video's name would make FFmpeg open other files and addresses.
_READING = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "file"}

Frames = Iterator[np.ndarray]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def convert_video(source: Path, target: Path, change: Callable[[Frames], Frames]) -> None:
    """`change` gets the upright RGB frames as a stream, and gives as many back.

    If only a part of the file can be read, that part is written, and then an error says so.
    """
    import av

    try:
        file = av.open(source, container_options=_READING)
    except av.FFmpegError as error:
        reason = error.strerror if isinstance(error, OSError) else _NO_VIDEO
        raise PictureError(f"{source}: {reason}") from error
    container = _CONTAINERS[target.suffix.lower()]
    try:
        with (
            file,
            atomic.replacing(target, only_writer=True) as partial,
            av.open(partial, "w", format=container) as writer,
        ):
            reader = _Reader(file, writer)
            _encode(reader, writer, _ENCODERS.get(container, _H264), change)
    except (av.FFmpegError, ValueError) as error:
        if isinstance(error, OSError):
            raise
        raise PictureError(f"{source}: {getattr(error, 'strerror', error)}") from error
    if reader.losses:
        raise PictureError(f"{source}: {'; '.join(reader.losses)}. The rest is in {target}")


class _Reader:
    """Gives frames, and keeps in `waiting`, in the file's order, all that is not yet written."""

    def __init__(self, file: Any, writer: Any) -> None:
        self._file, self.video = file, file.streams.best("video")
        if self.video is None or self.video.cctx is None:
            raise ValueError(_NO_VIDEO)
        if self.video.cctx.width * self.video.cctx.height > MAX_PIXELS:
            raise ValueError(f"its frames have over {MAX_PIXELS:,} pixels")
        self.rate = self.video.guessed_rate or 25
        self.waiting: deque[Any] = deque()
        self.losses: dict[str, None] = {}
        self.sounds: dict[Any, Any] = {}
        self._writer = writer
        self._clocks: dict[Any, tuple[int, int]] = {}

    def copy_sounds(self) -> None:
        # Phones add a second, spatial track that FFmpeg does not know.
        for stream in self._file.streams.audio:
            if stream.cctx and stream.cctx.codec.canonical_name in self._writer.supported_codecs:
                self.sounds[stream] = self._writer.add_stream_from_template(stream)
        if self._file.streams.audio and not self.sounds:
            self.losses["this format cannot hold its sound, and .mkv may"] = None

    def frames(self) -> Iterator[Any]:
        import av

        period = max(1, round(1 / (self.rate * self.video.time_base)))
        for packet in self._packets():
            if packet.stream is self.video:
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    frames, self.losses[_DAMAGED] = [], None
                for frame in frames:
                    frame.pts = self._onward(self.video, frame.pts, frame.duration or period)
                    self.waiting.append(frame)
                    yield frame
            elif packet.size:
                packet.pts = packet.dts = self._onward(
                    packet.stream, packet.pts, packet.duration or 1
                )
                self.waiting.append(packet)

    def _packets(self) -> Iterator[Any]:
        import av

        try:
            for packet in self._file.demux(self.video, *self.sounds):
                if packet.is_corrupt:
                    self.losses[_DAMAGED] = None
                yield packet
        except av.FFmpegError:
            self.losses[_DAMAGED] = None

    def _onward(self, stream: Any, time: int | None, duration: int) -> int:
        """Times that only rise. Files that were joined start their clocks again."""
        if stream not in self._clocks:
            self._clocks[stream] = time or 0, 0
            return time or 0
        previous, offset = self._clocks[stream]
        if time is not None and time + offset > previous:
            now = time + offset
        else:
            now = previous + duration
            # A small step back is a frame out of order, as in AVI, and no new clock.
            if time is not None and now - (time + offset) > _OUT_OF_ORDER * duration:
                offset = now - time
        self._clocks[stream] = now, offset
        return now


def _encode(
    reader: _Reader,
    writer: Any,
    encoder: tuple[str, dict[str, str]],
    change: Callable[[Frames], Frames],
) -> None:
    import av

    encoded = writer.add_stream(encoder[0], reader.rate, encoder[1])
    reader.copy_sounds()
    decoded, waiting = reader.frames(), reader.waiting
    if (first := next(decoded, None)) is None:
        raise ValueError(_NO_VIDEO)
    turns, width, height = round(first.rotation / 90), first.width, first.height
    _describe(encoded, reader.video, first)

    def upright(frame: Any) -> np.ndarray:
        if frame.color_trc in (PQ, HLG):
            deep = frame.to_ndarray(format="rgb48le", width=width, height=height)
            array = tone_mapped(deep, frame.color_trc)
        else:
            array = frame.to_ndarray(format="rgb24", width=width, height=height)
        return np.ascontiguousarray(np.rot90(array, turns))

    def to_frame(result: np.ndarray) -> Any:
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(result, -turns)), "rgb24")
        return frame.reformat(
            format=encoded.cctx.pix_fmt, dst_colorspace="ITU709", dst_color_range="MPEG"
        )

    results, durations = change(map(upright, itertools.chain([first], decoded))), {}
    for frame in itertools.chain(map_ahead(to_frame, results, threads=1), [None]):
        while waiting and isinstance(waiting[0], av.Packet):
            sound = waiting.popleft()
            sound.stream = reader.sounds[sound.stream]
            writer.mux(sound)
        if frame:
            original = waiting.popleft()
            frame.pts, frame.time_base = original.pts, reader.video.time_base
            durations[frame.pts] = original.duration
        for packet in encoded.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            writer.mux(packet)


def _describe(encoded: Any, video: Any, first: Any) -> None:
    encoded.cctx.width, encoded.cctx.height = first.width, first.height
    encoded.cctx.pix_fmt = "yuv444p" if first.width % 2 or first.height % 2 else "yuv420p"
    encoded.time_base = encoded.cctx.time_base = video.time_base
    encoded.cctx.colorspace, encoded.cctx.color_range = _BT709, _LIMITED_RANGE
    mapped = first.color_trc in (PQ, HLG)
    encoded.cctx.color_trc = _BT709 if mapped else first.color_trc
    encoded.cctx.color_primaries = _BT709 if mapped else first.color_primaries
    if video.sample_aspect_ratio:
        encoded.cctx.sample_aspect_ratio = video.sample_aspect_ratio
    if matrix := first.side_data.get("DISPLAYMATRIX"):
        encoded.set_display_matrix(np.frombuffer(bytes(matrix), np.int32).tolist())
