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
from n2d3_core.media.video.frames import Frames, Smoother
from n2d3_core.media.video.survey import survey
from n2d3_core.media.video.tracks import DAMAGED, Track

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
    new_smoother: Callable[[], Smoother | None] = lambda: None,
) -> None:
    """`change` gets each video track's upright RGB frames as a stream, and gives as many back.

    Each track has a `new_smoother()` of its own, which comes between `change` and the encoder.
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
            losses = _write(file, source, target.suffix.lower(), partial, change, new_smoother)
            approve(partial, target)
    except (av.FFmpegError, ValueError) as error:
        if isinstance(error, OSError):
            raise
        raise PictureError(f"{source}: {getattr(error, 'strerror', error)}") from error
    if losses:
        raise PictureError(f"{source}: {'; '.join(losses)}. The rest is in {target}")


def _write(
    file: Any,
    source: Path,
    suffix: str,
    partial: Path,
    change: Callable[[Frames], Frames],
    new_smoother: Callable[[], Smoother | None],
) -> list[str]:
    import av

    videos, found = _checked_videos(file), survey(source)
    container, tags = CONTAINERS[suffix], _kept(file.metadata)
    options = {"mpegts_m2ts_mode": "1"} if suffix == ".m2ts" else {}
    if container in ("mp4", "mov") and not {name.lower() for name in tags} <= _MP4_TAGS:
        options["movflags"] = "use_metadata_tags"
    if container == "avi":
        options["avoid_negative_ts"] = "disabled"  # Or a sound's lead-in would delay the picture.
        if "creation_time" in tags:
            tags.setdefault("date", tags["creation_time"])
    # A recorder's clock may start at any hour, which another format would show as a blank.
    keeps_clock = {container, "mov", "matroska"} & set(file.format.name.split(","))
    start = 0 if keeps_clock else min(found.starts.values(), default=0)
    losses = dict.fromkeys([DAMAGED] * found.damaged)

    def add(track: Track) -> tuple[Any, Iterator[Any]] | None:
        """The result's track and its packets, if the format can hold it."""
        stream, lead = track.stream, found.starts.get(track.stream.index, start) - start
        if stream.index in videos:
            added = frames.add_encoder(writer, track)
            return added, frames.encoded(track, added, change, new_smoother())
        decodable = stream.type == "audio" and stream.cctx and stream.cctx.channels
        gaps = stream.index in found.with_gaps
        misplaced = decodable and sound.would_slip(stream, container, lead, gaps)
        if (
            stream.type != "video"
            and not misplaced
            and sound.can_copy(source, stream.index, container, options)
        ):
            added = writer.add_stream_from_template(stream)
            return added, sound.copied(track, added)
        if decodable:
            added = sound.add_encoder(writer, track)
            return added, sound.encoded(track, added, start if misplaced else None)
        return None

    with contextlib.ExitStack() as opened:
        writer = opened.enter_context(av.open(partial, "w", container, container_options=options))
        writer.metadata.update(tags)
        writer.set_chapters(file.chapters())
        tracks = []
        for stream in sorted(file.streams, key=lambda stream: stream.index not in videos):
            lists_chapters = stream.name == "bin_data" and file.chapters()
            if stream.type == "data" and ("timecode" in stream.metadata or lists_chapters):
                continue  # The writer makes these tracks anew.
            track = Track(source, stream.index, losses, found.restarts)
            if kept := add(opened.enter_context(contextlib.closing(track))):
                _describe(kept[0], stream)
                tracks.append(kept[1])
            elif stream.type in ("audio", "subtitle") or stream in picture_tracks(file):
                losses[f"its {stream.type} track {stream.index} cannot be kept in {suffix}"] = None
            else:  # Such as a phone's focus data, which is in every one of its videos.
                kind = "cover picture" if stream.type == "video" else stream.type
                _log.warning("%s: its %s in track %d is left out", source, kind, stream.index)
        for packet in heapq.merge(*tracks, key=lambda packet: packet.dts * packet.time_base):
            ticks = round(start / packet.time_base)
            packet.pts, packet.dts = packet.pts - ticks, packet.dts - ticks
            writer.mux(packet)
    return list(losses)


def _checked_videos(file: Any) -> list[int]:
    videos = [stream for stream in picture_tracks(file) if stream.cctx and stream.cctx.width]
    if not videos:
        raise ValueError(NO_VIDEO)
    if any(video.cctx.width * video.cctx.height > MAX_PIXELS for video in videos):
        raise ValueError(f"its frames have over {MAX_PIXELS:,} pixels")
    if len(file.streams) > _MAX_TRACKS:
        raise ValueError(f"it has over {_MAX_TRACKS} tracks")
    return [video.index for video in videos]


def _describe(added: Any, stream: Any) -> None:
    added.metadata.update(_kept(stream.metadata))
    if added.container.format.name == "mov" and stream.language in _LANGUAGES_IN_MOV:
        added.metadata["language"] = _LANGUAGES_IN_MOV[stream.language]
    added.disposition = stream.disposition


def _kept(tags: Mapping[str, str]) -> dict[str, str]:
    kept = {name: x for name, x in tags.items() if not name.lower().startswith(_OUTDATED_TAGS)}
    if "creation_time" in kept:  # FFmpeg joins the two that a file with Apple's tags may have.
        kept["creation_time"] = kept["creation_time"].partition(";")[0]
    return kept
