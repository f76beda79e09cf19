"""Videos as cameras and recorders write them."""

import contextlib
import shutil
import threading
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from n2d3_core.errors import PictureError
from n2d3_core.inference.pictures import enhancer
from n2d3_core.inference.runner import process_files
from n2d3_core.media.video.conversion import convert_video
from n2d3_core.ops.threads import map_ahead

FRAMES, RATE = 25, 48_000


def scene(index, level=200):
    pixels = np.full((64, 96, 3), 20, np.uint8)
    pixels[8:24, 3 * index : 3 * index + 12] = level
    return pixels


def write_clip(
    path, sounds=(), tracks=1, container=None, tags=(), prepare=None, draw=scene, **x264
):
    """One second of a moving block, with B-frames, and a tone of 400 Hz × its number per sound."""
    with av.open(path, "w", container) as file:
        file.metadata.update(tags)
        videos = [file.add_stream("libx264", 25, x264, width=96, height=64) for _ in range(tracks)]
        audios = [file.add_stream(codec, RATE, layout="mono") for codec in sounds]
        for audio in audios:
            audio.metadata["language"] = "deu"
        if prepare:
            prepare(file)
        for index in range(FRAMES):
            for number, video in enumerate(videos):
                frame = av.VideoFrame.from_ndarray(draw(index, 200 - 100 * number), "rgb24")
                frame.pts = index
                file.mux(video.encode(frame))
            for number, audio in enumerate(audios, 1):
                tone = 8000 * np.sin(2 * np.pi * 400 * number * np.arange(1920) / RATE)
                sound = av.AudioFrame.from_ndarray(tone.astype("i2")[None], "s16", "mono")
                sound.sample_rate, sound.pts = RATE, 1920 * index
                file.mux(audio.encode(sound))
        for stream in videos + audios:
            file.mux(stream.encode())
    return path


def frames_of(path, track=0):
    with av.open(path) as file:
        return list(file.decode(video=track))


def pixels(frames):
    return np.array([frame.to_ndarray(format="rgb24") for frame in frames], float)


def sound_of(path, track=0):
    """Its start, length, pitch and loudness."""
    with av.open(path) as file:
        frames, resampler = list(file.decode(audio=track)), av.AudioResampler("flt", "mono", RATE)
    wave = np.hstack([part.to_ndarray()[0] for f in frames for part in resampler.resample(f)])
    pitch = np.abs(np.fft.rfft(wave)).argmax() * RATE / len(wave)
    return frames[0].time, len(wave) / RATE, pitch, wave.std()


@pytest.mark.parametrize(
    ("name", "container", "sound", "target"),
    [
        *(("a.avi", None, sound, "b.avi") for sound in ("mp3", "aac", "pcm_mulaw")),
        *(("a.ts", None, "aac", f"b.{end}") for end in ("ts", "mp4", "mkv", "avi", "m2ts")),
        *((f"a.{end}", "mpegts", "ac3", f"b.{end}") for end in ("MTS", "m2ts")),
        *(("a.mov", None, "pcm_alaw", f"b.{end}") for end in ("mov", "mp4", "ts", "webm")),
        *(("a.mkv", None, sound, "b.mov") for sound in ("libopus", "flac")),
        *(("a.mp4", None, "aac", f"b.{end}") for end in ("ts", "avi", "webm")),
        ("a.avi", None, "mp3", "b.mp4"),
        ("a.3gp", None, "aac", "b.3gp"),
        ("a.mp4", "vob", "mp2", "b.mp4"),
        ("a.flv", None, "aac", "b.mp4"),
    ],
)
def test_length_times_and_sound_are_kept(tmp_path, name, container, sound, target):
    source, target = write_clip(tmp_path / name, [sound], container=container), tmp_path / target
    convert_video(source, target, iter)
    before, after = frames_of(source), frames_of(target)
    assert np.abs(pixels(after) - [scene(n) for n in range(FRAMES)]).mean((1, 2, 3)).max() < 3
    assert np.diff([frame.time for frame in after]) == pytest.approx([0.04] * (FRAMES - 1))
    start, seconds, pitch, loudness = sound_of(target)
    assert (seconds, pitch / 400, loudness) == pytest.approx((1, 1, 0.17), abs=0.08)
    if ".avi" not in (source.suffix, target.suffix):  # It has no times to compare.
        lead = before[0].time - sound_of(source)[0]
        assert after[0].time - start == pytest.approx(lead, abs=0.03)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_recorders_clock_is_no_blank_in_another_format(tmp_path, suffix):
    def late(file):
        file.container_options["output_ts_offset"] = "3600"

    source = write_clip(tmp_path / "a.ts", ["aac"], prepare=late)
    assert frames_of(source)[0].time > 3599
    convert_video(source, target := tmp_path / f"b{suffix}", iter)
    assert frames_of(target)[-1].time == pytest.approx(1, abs=0.1)


def test_every_video_and_sound_track_is_kept(tmp_path):
    source = write_clip(tmp_path / "a.mp4", ["aac", "pcm_alaw"], tracks=2, container="mov")
    convert_video(source, target := tmp_path / "b.mp4", lambda frames: (255 - f for f in frames))
    for track, level in enumerate((200, 100)):
        expected = [255 - scene(n, level) for n in range(FRAMES)]
        assert np.abs(pixels(frames_of(target, track)) - expected).mean() < 3
        assert sound_of(target, track)[2] == pytest.approx(400 * (track + 1), abs=2)


def test_subtitles_are_kept_or_named(tmp_path):
    (text := tmp_path / "a.srt").write_text("1\n00:00:00,100 --> 00:00:00,900\n50 km/h\n")

    def add_subtitles(file):
        with av.open(text) as lines:
            added, line = file.add_stream_from_template(lines.streams[0]), next(lines.demux())
            line.stream = added
            file.mux(line)

    source = write_clip(tmp_path / "a.mkv", prepare=add_subtitles)
    convert_video(source, tmp_path / "b.mkv", iter)
    with av.open(tmp_path / "b.mkv") as file:
        assert bytes(next(file.demux(subtitles=0))) == b"50 km/h"
    with pytest.raises(PictureError, match=r"subtitle track 1 cannot be kept in \.mp4"):
        convert_video(source, tmp_path / "b.mp4", iter)
    assert len(frames_of(tmp_path / "b.mp4")) == FRAMES


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_tags_and_chapters_are_kept(tmp_path, suffix):
    tags = {"title": "Tor ä", "creation_time": "2026-11-03T02:14:55.000000Z", "model": "Cam 1"}
    chapter = {"id": 1, "start": 0, "end": 500, "time_base": Fraction(1, 1000)}
    chapters = [chapter | {"metadata": {"title": "gate"}}]
    source = write_clip(
        tmp_path / "a.mkv", ["aac"], tags=tags, prepare=lambda file: file.set_chapters(chapters)
    )
    convert_video(source, target := tmp_path / f"b{suffix}", iter)
    with av.open(target) as file:
        kept = {name.lower(): set(x.split(";")) for name, x in file.metadata.items()}
        assert [kept[name] for name in tags] == [{x} for x in tags.values()]
        assert file.streams.audio[0].language in ("deu", "ger")
        assert [found["metadata"]["title"] for found in file.chapters()] == ["gate"]


@pytest.mark.parametrize("suffix", [".avi", ".ts", ".mp4", ".webm"])
@pytest.mark.parametrize(
    ("degrees", "mirrored"), [(90, False), (-90, False), (0, True), (90, True)]
)
def test_the_method_sees_the_frame_as_shown_and_the_result_is_shown_alike(
    tmp_path, suffix, degrees, mirrored
):
    def turn(file):
        file.streams.video[0].set_display_rotation(degrees, hflip=mirrored)

    source, seen = write_clip(tmp_path / "a.mp4", prepare=turn), []
    convert_video(
        source, target := tmp_path / f"b{suffix}", lambda f: (seen.append(x) or x for x in f)
    )
    shown = np.rot90(scene(0), degrees // 90)[:, :: -1 if mirrored else 1]
    assert np.abs(seen[0] - shown.astype(float)).mean() < 3
    first, original = frames_of(target)[0], frames_of(source)[0]
    if suffix in (".avi", ".ts"):
        assert np.abs(pixels([first])[0] - shown).mean() < 3
    else:
        assert np.abs(pixels([first])[0] - scene(0)).mean() < 3
        assert first.rotation == original.rotation


def test_interlaced_frames_are_made_whole(tmp_path):
    def fields(index, level):
        frame = np.roll(scene(0, level), 30 * index, 1)
        frame[1::2] = np.roll(frame[1::2], 15, 1)
        return frame

    source = write_clip(tmp_path / "a.ts", draw=fields, flags="+ildct+ilme", crf="5")
    convert_video(source, tmp_path / "b.ts", iter)
    before, after = frames_of(source), frames_of(tmp_path / "b.ts")
    assert [frame.time for frame in after] == [frame.time for frame in before]
    combed, whole = (np.abs(np.diff(pixels(f)[:, 10:22], axis=1)).mean() for f in (before, after))
    assert whole < combed / 4


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".mp4"])
@pytest.mark.parametrize("kept", [12, FRAMES - 1])
def test_a_file_that_is_cut_between_two_frames_is_named(tmp_path, suffix, kept):
    def index_first(file):
        file.container_options.update({"movflags": "faststart"} if suffix == ".mp4" else {})

    whole = write_clip(tmp_path / f"a{suffix}", prepare=index_first, bf="0")
    with av.open(whole) as file:
        end = [packet.pos for packet in file.demux()][kept]
    (cut := tmp_path / f"cut{suffix}").write_bytes(whole.read_bytes()[:end])
    with pytest.raises(PictureError, match=r"cut\....: it is damaged or cut short\. The rest"):
        convert_video(cut, tmp_path / "b.mkv", iter)
    assert len(frames_of(tmp_path / "b.mkv")) == kept


@pytest.mark.parametrize("suffix", [".mkv", ".avi"])
def test_a_file_with_a_zeroed_stretch_is_named(tmp_path, suffix):
    content = bytearray(write_clip(tmp_path / f"a{suffix}", ["aac"]).read_bytes())
    content[len(content) * 2 // 3 :] = bytes(len(content) - len(content) * 2 // 3)
    (tmp_path / f"zeroed{suffix}").write_bytes(content)
    with pytest.raises(PictureError, match="it is damaged or cut short"):
        convert_video(tmp_path / f"zeroed{suffix}", tmp_path / "b.mkv", iter)


@pytest.mark.parametrize("offset", ["0", "95442.7"], ids=["plain", "the clock wraps"])
@pytest.mark.parametrize("suffix", [".asf", ".ts"])
def test_no_opening_frame_is_hidden_in_another_format(tmp_path, suffix, offset):
    def late(file):
        file.container_options["output_ts_offset"] = offset if suffix == ".ts" else "0"

    convert_video(
        write_clip(tmp_path / f"a{suffix}", ["aac"], prepare=late), tmp_path / "b.mp4", iter
    )
    assert len(frames_of(tmp_path / "b.mp4")) == FRAMES


def without_sound(path, first, last):
    """The same clip, with a pause in its sound between these seconds."""
    with av.open(path) as file, av.open(paused := path.with_stem("paused"), "w") as writer:
        copies = [writer.add_stream_from_template(stream) for stream in file.streams]
        for packet in file.demux():
            audible = packet.size and not first <= packet.pts * packet.time_base < last
            if packet.size and (packet.stream.type == "video" or audible):
                packet.stream = copies[packet.stream.index]
                writer.mux(packet)
    return paused


@pytest.mark.parametrize(
    ("pause", "suffix"), [((0.3, 0.7), ".mov"), ((0.3, 0.7), ".avi"), ((0, 0.5), ".avi")]
)
def test_a_pause_becomes_silence_where_the_format_has_none(tmp_path, pause, suffix):
    source = without_sound(write_clip(tmp_path / "a.mkv", ["pcm_s16le"]), *pause)
    convert_video(source, target := tmp_path / f"b{suffix}", iter)
    _, seconds, _, loudness = sound_of(target)
    assert seconds == pytest.approx(1, abs=0.06)
    assert loudness == pytest.approx(0.172 * (1 - pause[1] + pause[0]) ** 0.5, rel=0.1)


def test_the_sound_of_joined_recordings_stays_with_its_picture(tmp_path):
    part = without_sound(write_clip(tmp_path / "a.ts", ["aac"]), 0.6, 9)
    (joined := tmp_path / "joined.ts").write_bytes(3 * part.read_bytes())
    with contextlib.suppress(PictureError):  # FFmpeg may call the seam damage.
        convert_video(joined, tmp_path / "b.ts", iter)
    with av.open(tmp_path / "b.ts") as file:
        times = np.array([frame.time for frame in file.decode(audio=0)])
    assert times[1:][np.diff(times) > 0.2] - times[0] == pytest.approx([1, 2], abs=0.03)


def test_a_folders_videos_are_known_by_their_content(tmp_path):
    (source := tmp_path / "in").mkdir()
    write_clip(source / "a.m2ts", container="mpegts")
    write_clip(source / "b.3gp")
    write_clip(source / "c.mpg", container="vob")
    shutil.copy(source / "b.3gp", source / "d.001")
    (source / "e.mjpeg").write_bytes(FRAMES * cv2.imencode(".jpg", scene(0))[1].tobytes())
    report = process_files(enhancer(), source, tmp_path / "out")
    names = [job.target.name for job in report.done]
    assert names == ["a.m2ts", "b.3gp", "c.mpg.mp4", "d.001.mp4", "e.mjpeg.mp4"]
    assert {len(frames_of(job.target)) for job in report.done} == {FRAMES}


def test_two_jobs_on_one_video_each_write_a_whole_result(tmp_path):
    source, target = write_clip(tmp_path / "a.mp4"), tmp_path / "out" / "a.mp4"
    started, halfway = threading.Event(), threading.Barrier(2, timeout=30)

    def job(level):
        def change(frames):
            for index, frame in enumerate(frames):
                started.set()
                if index == 12:
                    halfway.wait()
                yield np.full_like(frame, level)

        if level == 180:
            started.wait(30)
        convert_video(source, target, change)

    list(map_ahead(job, [60, 180], 2))
    levels = pixels(frames_of(target)).mean((1, 2, 3))
    assert len(levels) == FRAMES
    assert any(np.abs(levels - level).max() < 3 for level in (60, 180))
    assert list(target.parent.iterdir()) == [target]
