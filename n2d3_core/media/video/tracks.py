"""One track of a file, read on its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from n2d3_core.media.video.containers import open_video

DAMAGED = "it is damaged or cut short"
_OUT_OF_ORDER = 4
_SEGMENT = bytes.fromhex("18538067")  # In Matroska, the length of all the rest follows this.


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


def ends_early(file: Any, path: Path) -> bool:
    """Whether it is shorter than its header says, which FFmpeg does not report."""
    size, kind = path.stat().st_size, file.format.name.partition(",")[0]
    if kind == "mov":
        last = [stream.index_entries[-1] for stream in file.streams if len(stream.index_entries)]
        return any(entry.pos + entry.size > size for entry in last)
    with path.open("rb") as opened:
        head = opened.read(256)
    if kind == "avi":  # A recorder that cannot go back to its header leaves all bits set.
        return size < int.from_bytes(head[4:8], "little") + 8 < 2**32
    if kind == "matroska" and (start := head.find(_SEGMENT) + len(_SEGMENT)) >= len(_SEGMENT):
        digits = 9 - head[start].bit_length()
        unknown = 2 ** (7 * digits) - 1
        length = int.from_bytes(head[start : start + digits]) & unknown
        return bool(length != unknown and size < start + digits + length)
    return False
