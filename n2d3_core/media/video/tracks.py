"""One track of a file, read on its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from n2d3_core.media.video.containers import open_video

DAMAGED = "it is damaged or cut short"
_OUT_OF_ORDER = 4
_LEAST_MISSING_SECONDS = 0.1


class Track:
    """Each opens the file anew, so that none holds another's data while it waits for its own.

    What cannot be read or kept is added to `losses`.
    """

    def __init__(self, source: Path, index: int, losses: dict[str, None]) -> None:
        self.file = open_video(source)
        self.stream, self.losses = self.file.streams[index], losses
        self._clock: tuple[int, int] | None = None

    def close(self) -> None:
        self.file.close()

    def packets(self) -> Iterator[Any]:
        import av

        try:
            for packet in self.file.demux(self.stream):
                if packet.is_corrupt:
                    self.losses[DAMAGED] = None
                if packet.size:
                    yield packet
        except av.FFmpegError:
            self.losses[DAMAGED] = None

    def decode(self, packet: Any) -> list[Any]:
        """None gives the frames that the decoder still holds."""
        import av

        try:
            return list(self.stream.decode(packet))
        except av.FFmpegError:
            self.losses[DAMAGED] = None
            return []

    def onward(self, time: int | None, duration: int) -> int:
        """Times that only rise. Files that were joined start their clocks again."""
        if self._clock is None:
            self._clock = time or 0, 0
            return time or 0
        previous, offset = self._clock
        if time is not None and time + offset > previous:
            now = time + offset
        else:
            now = previous + duration
            # A small step back is a frame out of order, and no new clock.
            if time is not None and now - (time + offset) > _OUT_OF_ORDER * duration:
                offset = now - time
        self._clock = now, offset
        return now


def ends_early(file: Any) -> bool:
    """Whether its packets end before the length that it states, which FFmpeg does not report."""
    import av

    if not file.duration or file.format.name.partition(",")[0] not in ("matroska", "mov"):
        return False
    end = 0.0
    try:
        for packet in file.demux():
            if packet.size and packet.pts is not None:
                # Matroska need not say how long the last frame is shown.
                rate = packet.stream.average_rate if packet.stream.type == "video" else None
                shown = (packet.duration or 0) * packet.time_base or (1 / rate if rate else 0)
                end = max(end, float(packet.pts * packet.time_base + shown))
    except av.FFmpegError:
        return True
    return bool(end < file.duration / av.time_base - _LEAST_MISSING_SECONDS)
