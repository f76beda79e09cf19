"""One track of a file, read on its own."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from n2d3_core.media.video.containers import open_video
from n2d3_core.media.video.survey import OUT_OF_ORDER

DAMAGED = "it is damaged or cut short"


class Track:
    """Each opens the file anew, so that none holds another's data while it waits for its own.

    What cannot be read or kept is added to `losses`.
    """

    def __init__(
        self, source: Path, index: int, losses: dict[str, None], restarts: Sequence[float] = ()
    ) -> None:
        self.file = open_video(source)
        self.stream, self.losses = self.file.streams[index], losses
        self._restarts = iter(restarts)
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
            if time is not None and now - (time + offset) > OUT_OF_ORDER * duration:
                shared = next(self._restarts, None)  # So that sound and picture stay in step.
                offset = now - time if shared is None else round(shared / self.stream.time_base)
                now = max(previous + 1, time + offset)
        self._clock = now, offset
        return now
