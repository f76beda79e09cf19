"""A video track, to upright RGB frames and back."""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np

from n2d3_core.media.high_range import HLG, PQ, tone_mapped
from n2d3_core.media.orientation import Turn
from n2d3_core.media.video.containers import NO_VIDEO
from n2d3_core.media.video.survey import WITHOUT_SHOWING_TIMES
from n2d3_core.media.video.tracks import Track
from n2d3_core.ops.threads import map_ahead

Frames = Iterator[np.ndarray]
Planes = list[np.ndarray]
"""Y, U and V, of BT.709 in limited range. U and V may have half of the height and width."""
Smoother = Callable[[np.ndarray, Planes], Planes]
"""From a track's RGB frames and their results' uint8 planes, in turn, to the planes to encode."""

_ENCODERS = {
    "webm": ("libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8"}),
    "avi": ("libx264", {"crf": "18", "preset": "superfast", "bf": "0"}),  # It cannot reorder.
}
_H264 = "libx264", {"crf": "18", "preset": "superfast"}
_MOST_THREADS = 8  # Each holds frames of its own.
_WITHOUT_ROTATION = ("avi", "mpegts")
_BT709, _LIMITED_RANGE = 1, 1


def add_encoder(writer: Any, track: Track) -> Any:
    codec, options = _ENCODERS.get(writer.format.name, _H264)
    encoder = writer.add_stream(codec, track.stream.guessed_rate or 25, options)
    # The frames' predictor needs the cores more, and threads that lack one only add work.
    encoder.cctx.thread_count = min(max(1, cv2.getNumberOfCPUs() // 2), _MOST_THREADS)
    encoder.cctx.thread_type = "FRAME"  # With slices, the caller would wait for each frame.
    return encoder


def encoded(
    track: Track, encoder: Any, change: Callable[[Frames], Frames], smoother: Smoother | None
) -> Iterator[Any]:
    """The packets of the changed frames. The first one also settles `encoder`'s description."""
    import av
    from av.video.reformatter import VideoReformatter

    decoded = _progressive(_timed(track), track.stream.time_base)
    if (first := next(decoded, None)) is None:
        raise ValueError(NO_VIDEO)
    stored = first.side_data.get("DISPLAYMATRIX")
    matrix = np.frombuffer(bytes(stored), np.int32).tolist() if stored else None
    turn = Turn.of_matrix(matrix) if matrix else Turn()
    stays_upright = encoder.container.format.name in _WITHOUT_ROTATION
    back = Turn() if stays_upright else turn.inverse()
    _describe(encoder, track.stream, first, stays_upright and turn.transposed)
    if matrix and not stays_upright:
        encoder.set_display_matrix(matrix)
    size, times = {"width": first.width, "height": first.height}, deque[tuple[int, int]]()
    inputs = deque[np.ndarray]()  # Turned as their results will be.
    # A frame's own reformatter would build its tables and start its threads anew.
    to_rgb, to_yuv = (partial(VideoReformatter().reformat, threads=1) for _ in range(2))

    def upright(frame: Any) -> np.ndarray:
        times.append((frame.pts, frame.duration))
        if frame.color_trc in (PQ, HLG):
            picture = tone_mapped(frame.to_ndarray(format="rgb48le", **size), frame.color_trc)
        else:
            picture = to_rgb(frame, format="rgb24", **size).to_ndarray()
        turned = turn.apply(picture)
        inputs.append(turned if stays_upright else picture)
        return turned

    def to_frame(result: np.ndarray) -> Any:
        source, rgb = inputs.popleft(), av.VideoFrame.from_ndarray(back.apply(result), "rgb24")
        frame = to_yuv(
            rgb, format=encoder.cctx.pix_fmt, dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        if smoother:
            planes = planes_of(frame)
            for plane, smoothed in zip(planes, smoother(source, planes), strict=True):
                plane[:] = smoothed
        return frame

    results, durations = change(map(upright, itertools.chain([first], decoded))), {}
    ticks, latest = track.stream.time_base / encoder.cctx.time_base, None
    for frame in itertools.chain(map_ahead(to_frame, results, threads=1), [None]):
        if frame:
            time, duration = (round(x * ticks) for x in times.popleft())
            frame.pts = latest = time if latest is None else max(time, latest + 1)
            frame.time_base, durations[frame.pts] = encoder.cctx.time_base, duration
        for packet in encoder.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            yield packet


def planes_of(frame: Any) -> Planes:
    """Views of an 8-bit frame's own memory."""
    return [np.ndarray((p.height, p.width), np.uint8, p, 0, (p.line_size, 1)) for p in frame.planes]


def _timed(track: Track) -> Iterator[Any]:
    stream = track.stream
    period = max(1, round(1 / ((stream.guessed_rate or 25) * stream.time_base)))
    # Frames without times of their own are shown at their packets' times, in turn.
    in_turn, times = track.file.format.name in WITHOUT_SHOWING_TIMES, deque[int | None]()
    for packet in itertools.chain(track.packets(), [None]):
        if packet and in_turn:
            times.append(packet.dts)
        for frame in track.decode(packet):
            time = times.popleft() if times else frame.pts
            frame.pts = track.onward(time, frame.duration or period)
            yield frame
        while len(times) > stream.cctx.reorder_depth + 1:  # Those of packets that gave no frame.
            times.popleft()


def _progressive(frames: Iterator[Any], time_base: Any) -> Iterator[Any]:
    """One whole frame for each interlaced one. The methods would smear its two fields together."""
    import av.filter

    def kind(frame: Any) -> object:
        return frame.interlaced_frame and (frame.width, frame.height, frame.format.name)

    for interlaced, alike in itertools.groupby(frames, kind):
        if not interlaced:
            yield from alike
            continue
        first, graph, times = next(alike), av.filter.Graph(), deque[tuple[int, int]]()
        source = graph.add_buffer(first, time_base=time_base)
        graph.link_nodes(source, graph.add("bwdif", "send_frame"), graph.add("buffersink"))
        graph.configure()
        for frame in itertools.chain([first], alike, [None]):
            if frame:
                times.append((frame.pts, frame.duration))
            graph.push(frame)
            with contextlib.suppress(av.BlockingIOError, av.EOFError):
                while whole := graph.pull():
                    whole.pts, whole.duration = times.popleft()
                    yield whole


def _describe(encoder: Any, video: Any, first: Any, transposed: bool) -> None:
    sides = first.width, first.height
    encoder.cctx.width, encoder.cctx.height = sides[::-1] if transposed else sides
    encoder.cctx.pix_fmt = "yuv444p" if first.width % 2 or first.height % 2 else "yuv420p"
    # AVI has an entry for every tick of its clock.
    tick = 1 / encoder.cctx.framerate if encoder.container.format.name == "avi" else video.time_base
    encoder.time_base = encoder.cctx.time_base = tick
    encoder.cctx.colorspace, encoder.cctx.color_range = _BT709, _LIMITED_RANGE
    mapped = first.color_trc in (PQ, HLG)
    encoder.cctx.color_trc = _BT709 if mapped else first.color_trc
    encoder.cctx.color_primaries = _BT709 if mapped else first.color_primaries
    if aspect := video.sample_aspect_ratio:
        encoder.cctx.sample_aspect_ratio = 1 / aspect if transposed else aspect
