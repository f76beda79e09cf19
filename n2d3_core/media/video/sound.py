"""Sound, subtitles and data: their own bytes where the result's format can hold them."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from n2d3_core.media.video.tracks import Track

_TRIED_PACKETS = 20
_UNNOTICED_SECONDS = 0.05
_RATE, _BITS_FOR_A_CHANNEL = 48_000, 96_000


def can_copy(source: Path, index: int, container: str, options: dict[str, str]) -> bool:
    """By trying: FFmpeg's lists leave out codecs that work, and have some that do not."""
    import av

    trial = io.BytesIO()
    try:
        with (
            contextlib.closing(Track(source, index, {})) as track,
            av.open(trial, "w", container, container_options=options) as writer,
        ):
            kind, known = track.stream.type, track.stream.cctx is not None
            writer.add_stream("libvpx-vp9" if container == "webm" else "libx264", 25)
            copy = writer.add_stream_from_template(track.stream)
            writer.mux(list(itertools.islice(copied(track, copy), _TRIED_PACKETS)))
        trial.seek(0)
        with av.open(trial, "r", container) as written:
            # MPEG-TS takes any codec, as data that no player knows.
            streams = [stream for stream in written.streams if stream.type == kind]
            if kind == "audio" and known and streams:
                return bool(list(written.decode(streams[0])))
            return bool(streams)
    except (av.FFmpegError, ValueError):
        return False


def would_slip(stream: Any, container: str, lead: float, gaps: bool) -> bool:
    """Whether a copy would be out of step. It begins `lead` seconds after the file does."""
    if container == "avi":  # It has no times: a sound is played from the start, without a pause.
        return gaps or abs(lead) > _UNNOTICED_SECONDS
    if container == "mpegts":  # It cannot hide what an editor has trimmed off.
        return lead < -_UNNOTICED_SECONDS
    return gaps and container in ("mov", "mp4") and stream.name.startswith("pcm")


def copied(track: Track, copy: Any) -> Iterator[Any]:
    for packet in track.packets():
        if track.stream.type == "audio" or packet.pts is None:
            packet.pts = track.onward(packet.pts, packet.duration or 1)
        packet.dts, packet.stream = packet.pts, copy
        yield packet


def add_encoder(writer: Any, track: Track) -> Any:
    channels = track.stream.cctx.channels
    codec = "libopus" if writer.format.name == "webm" else "aac"
    layout = "7.1" if channels > 6 else "5.1" if channels > 2 else f"{channels}c"
    encoder = writer.add_stream(codec, _RATE, layout=layout)
    encoder.cctx.bit_rate = _BITS_FOR_A_CHANNEL * channels
    return encoder


def encoded(track: Track, encoder: Any, start: float | None) -> Iterator[Any]:
    """With silence in its gaps and, given a `start` in seconds, cut or filled to begin there."""
    import av.filter

    def filtered() -> Iterator[Any]:
        options = f"{_RATE}:async=1:ochl={encoder.cctx.layout.name}"
        # FFmpeg counts this in the input's samples.
        beginning = (
            "" if start is None else f":first_pts={round(start * track.stream.cctx.sample_rate)}"
        )
        frames = (f for p in itertools.chain(track.packets(), [None]) for f in track.decode(p))
        for _, alike in itertools.groupby(frames, lambda f: (f.rate, f.layout.name, f.format.name)):
            first, graph = next(alike), av.filter.Graph()
            graph.link_nodes(
                graph.add_abuffer(first, time_base=track.stream.time_base),
                graph.add("aresample", options + beginning),
                graph.add("aformat", encoder.cctx.format.name),
                graph.add("abuffersink"),
            ).configure()
            beginning = ""
            for frame in itertools.chain([first], alike, [None]):
                if frame:
                    frame.pts = track.onward(frame.pts, frame.duration or 1)
                graph.push(frame)
                with contextlib.suppress(av.BlockingIOError, av.EOFError):
                    while True:
                        yield graph.pull()

    for frame in itertools.chain(filtered(), [None]):
        yield from encoder.encode(frame)
