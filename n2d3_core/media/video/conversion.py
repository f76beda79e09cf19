"""A whole file: every track, its tags, and a message for what could not be kept."""

import contextlib
import heapq
import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from n2d3_core.errors import PictureError
from n2d3_core.media import MAX_PIXELS, atomic
from n2d3_core.media.video import frames, sound
from n2d3_core.media.video.containers import CONTAINERS, NO_VIDEO, open_video, picture_tracks
from n2d3_core.media.video.frames import Frames
from n2d3_core.media.video.tracks import DAMAGED, Track, ends_early

_MAX_TRACKS = 64
# These describe the old file's own encoding.
_OUTDATED_TAGS = (
    *("encoder", "software", "major_brand", "minor_version", "compatible_brands", "vendor_id"),
    *("duration", "bps", "number_of_", "_statistics_"),
)
# MP4 has places for these. Any other, such as a phone's model, needs Apple's way of tagging.
_MP4_TAGS = {
    *("title", "artist", "album", "comment", "description", "genre", "copyright"),
    *("date", "creation_time", "location", "location-eng", "timecode"),
}
# ISO 639 has two codes for some languages, and FFmpeg writes only one of them into a MOV.
_LANGUAGES_IN_MOV = {"deu": "ger", "nld": "dut", "zho": "chi", "ell": "gre", "fre": "fra"}
_log = logging.getLogger(__name__)


def convert_video(
    source: Path,
    target: Path,
    change: Callable[[Frames], Frames],
    approve: Callable[[Path, Path], None] = lambda finished, target: None,
) -> None:
    """`change` gets each video track's upright RGB frames as a stream, and gives as many back.

    If only a part of the file can be kept, that part is written, and then an error says so.
    """
    import av

    try:
        file = open_video(source)
    except av.FFmpegError as error:
        reason = error.strerror if isinstance(error, OSError) else NO_VIDEO
        raise PictureError(f"{source}: {reason}") from error
    try:
        with file, atomic.replacing_slowly(target) as partial:
            losses = _write(file, source, target.suffix.lower(), partial, change)
            approve(partial, target)
    except (av.FFmpegError, ValueError) as error:
        if isinstance(error, OSError):
            raise
        raise PictureError(f"{source}: {getattr(error, 'strerror', error)}") from error
    if losses:
        raise PictureError(f"{source}: {'; '.join(losses)}. The rest is in {target}")


def _write(
    file: Any, source: Path, suffix: str, partial: Path, change: Callable[[Frames], Frames]
) -> list[str]:
    import av

    videos = [stream for stream in picture_tracks(file) if stream.cctx and stream.cctx.width]
    if not videos:
        raise ValueError(NO_VIDEO)
    if any(video.cctx.width * video.cctx.height > MAX_PIXELS for video in videos):
        raise ValueError(f"its frames have over {MAX_PIXELS:,} pixels")
    if len(file.streams) > _MAX_TRACKS:
        raise ValueError(f"it has over {_MAX_TRACKS} tracks")
    container, tags = CONTAINERS[suffix], _kept(file.metadata)
    options = {"mpegts_m2ts_mode": "1"} if suffix == ".m2ts" else {}
    if container in ("mp4", "mov") and not {name.lower() for name in tags} <= _MP4_TAGS:
        options["movflags"] = "use_metadata_tags"
    if container == "avi" and "creation_time" in tags:
        tags.setdefault("date", tags["creation_time"])
    losses = dict.fromkeys([DAMAGED] * ends_early(file, source))

    with contextlib.ExitStack() as opened:
        writer = opened.enter_context(av.open(partial, "w", container, container_options=options))
        writer.metadata.update(tags)
        writer.set_chapters(file.chapters())
        tracks: list[Iterator[Any]] = []
        for stream in sorted(file.streams, key=lambda stream: stream not in videos):
            if stream.type == "data" and "timecode" in stream.metadata:
                continue  # The writer makes this track anew, from the video's tag.
            track = opened.enter_context(contextlib.closing(Track(source, stream.index, losses)))
            if stream in videos:
                added = frames.add_encoder(writer, track)
                tracks.append(frames.encoded(track, added, change))
            elif stream.type != "video" and sound.can_copy(
                source, stream.index, container, options
            ):
                added = writer.add_stream_from_template(track.stream)
                tracks.append(sound.copied(track, added))
            elif stream.type == "audio" and stream.cctx and stream.cctx.channels:
                added = sound.add_encoder(writer, track)
                tracks.append(sound.encoded(track, added))
            else:
                loss = f"its {stream.type} track {stream.index} cannot be kept in {suffix}"
                if stream.type in ("audio", "subtitle") or stream in picture_tracks(file):
                    losses[loss] = None
                else:  # Such as a phone's focus data, which is in every one of its videos.
                    _log.warning("%s: %s", source, loss)
                continue
            added.metadata.update(_kept(stream.metadata))
            if container == "mov" and stream.language in _LANGUAGES_IN_MOV:
                added.metadata["language"] = _LANGUAGES_IN_MOV[stream.language]
            added.disposition = stream.disposition
        # A recorder's clock may start at any hour, which another format would show as a blank.
        alike = container in file.format.name.split(",")
        start = 0 if alike else max(0, file.start_time or 0) / av.time_base
        for packet in heapq.merge(*tracks, key=lambda packet: packet.dts * packet.time_base):
            ticks = round(start / packet.time_base)
            packet.pts, packet.dts = packet.pts - ticks, packet.dts - ticks
            writer.mux(packet)
    return list(losses)


def _kept(tags: Mapping[str, str]) -> dict[str, str]:
    kept = {name: x for name, x in tags.items() if not name.lower().startswith(_OUTDATED_TAGS)}
    if "creation_time" in kept:  # FFmpeg joins the two that a file with Apple's tags may have.
        kept["creation_time"] = kept["creation_time"].partition(";")[0]
    return kept
