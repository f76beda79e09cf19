import contextlib
from fractions import Fraction

import av
import numpy as np
import pytest

from conftest import SAMPLES
from n2d3_core import enhance, translate
from n2d3_core.errors import PictureError, SettingsError
from n2d3_core.inference.pictures import disentangler, enhancer, translator
from n2d3_core.inference.runner import process_files
from n2d3_core.inference.temporal_smoothing import TemporalSmoother
from n2d3_core.media.high_range import HLG, PQ, tone_mapped
from n2d3_core.media.pictures import read_picture, resize_picture
from n2d3_core.media.video.conversion import convert_video
from n2d3_core.media.video.frames import planes_of

TIMES = [0, 40, 80, 200, 240, 273, 400, 440]  # Milliseconds, at an uneven rate.


@pytest.fixture(scope="module")
def scenes():
    names = "yokohama_posz.jpg", "yokohama_negx.jpg"
    return [resize_picture(read_picture(SAMPLES / "night" / n), 180, 400) // 2 for n in names]


def write_video(path, frames, times=TIMES, rotation=0, sound=False, codec="libx264"):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 25, {} if codec == "mpeg4" else {"crf": "10"})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = "yuv444p" if codec == "libx264" else "yuv420p"
        stream.cctx.time_base = Fraction(1, 25 if path.suffix == ".avi" else 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        if sound:
            audio = file.add_stream("aac", 8000, layout="mono")
            tone = np.sin(np.arange(4096, dtype=np.float32))[None] / 2
            block = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            block.sample_rate, block.pts = 8000, 0
            file.mux([*audio.encode(block), *audio.encode()])
        for array, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), "rgb24")
            frame.pts, frame.time_base = time, stream.cctx.time_base
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def read_video(path):
    with av.open(str(path)) as file:
        frames = list(file.decode(video=0))
    with av.open(str(path)) as file:
        sound = [(p.pts, bytes(p)) for s in file.streams.audio for p in file.demux(s) if p.size]
    return frames, sound


def pixels(frame):
    return frame.to_ndarray(format="rgb24").astype(float)


def yuv(result, layout="yuv420p"):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(result), "rgb24")
    return frame.reformat(format=layout, dst_colorspace="ITU709", dst_color_range="MPEG")


def smoothed(smoother, night, result, layout="yuv420p"):
    planes = planes_of(frame := yuv(result, layout))
    for plane, values in zip(planes, smoother(night, planes), strict=True):
        plane[:] = values
    return pixels(frame)


@pytest.mark.parametrize(("suffix", "rotation"), [(".mp4", 0), (".MOV", -90), (".mkv", 180)])
def test_frames_times_rotation_and_sound_are_kept(tmp_path, scenes, suffix, rotation):
    upright = scenes[0][:91, :160] if rotation else scenes[0]
    stored = np.rot90(upright, -rotation // 90)
    source = write_video(tmp_path / f"a:b{suffix}", [stored] * 8, rotation=rotation, sound=True)
    process_files(translator(), source, tmp_path / "out").raise_failures()
    (before, sound), (after, kept) = read_video(source), read_video(tmp_path / "out" / source.name)
    assert [frame.time for frame in after] == [frame.time for frame in before]
    assert (len(after), after[0].rotation % 360) == (8, rotation % 360)
    assert kept == sound != []
    night, day = (np.rot90(pixels(side[0]), rotation // 90) for side in (before, after))
    assert np.abs(day - 255 * translate(night / 255)).mean() < 5


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".avi", "mpeg4"), (".webm", "libvpx-vp9"), (".ts", "libx264")]
)
def test_other_containers_keep_their_frames_and_colours(tmp_path, suffix, codec):
    frames = [np.full((32, 48, 3), (200, 20 * n, 40), np.uint8) for n in range(8)]
    times = range(8) if suffix == ".avi" else range(0, 320, 40)
    source = write_video(tmp_path / f"a{suffix}", frames, times, codec=codec)
    convert_video(source, target := tmp_path / f"b{suffix}", iter)
    (before, _), (after, _) = read_video(source), read_video(target)
    assert np.diff([frame.time for frame in after]) == pytest.approx([0.04] * 7)
    np.testing.assert_allclose(*([pixels(f) for f in side] for side in (before, after)), atol=6)


@pytest.mark.parametrize("method", [translate, enhance])
@pytest.mark.parametrize("speed", [0, 2], ids=["still", "pan"])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv444p"])
def test_flicker_is_at_most_half_that_of_single_frames(scenes, method, speed, layout):
    chance, smoother = np.random.default_rng(0), TemporalSmoother()
    single, steady = [], []
    for n in range(8):
        view = scenes[0][:, speed * n : speed * n + 320]
        frame = (view + chance.normal(0, 2, view.shape)).round().clip(0, 255).astype(np.uint8)
        aligned = np.s_[:, 30 - speed * n : 300 - speed * n]
        single.append(pixels(yuv(result := method(frame), layout))[aligned])
        steady.append(smoothed(smoother, frame, result, layout)[aligned])
    flicker, plain = (np.abs(np.diff(results, axis=0)).mean() for results in (steady, single))
    assert flicker < 0.5 * plain
    assert np.abs(np.mean(steady[4:], 0) - np.mean(single, 0)).mean() < 3, (
        "the scene is not smeared"
    )


def test_a_cut_and_a_passing_thing_leave_no_ghost(scenes):
    smoother, passing = TemporalSmoother(), scenes[1].copy()
    smoothed(smoother, scenes[0], translate(scenes[0]))
    passing[20:50, 100:130] = 200
    result = translate(passing)
    assert np.array_equal(smoothed(smoother, passing, result), pixels(yuv(result)))
    result = translate(scenes[1])
    ghost = (smoothed(smoother, scenes[1], result) - pixels(yuv(result)))[20:50, 100:130]
    assert np.abs(ghost).mean() < 2
    assert np.abs(ghost).max() < 30


def test_a_slight_change_of_colour_is_not_lost_to_rounding(scenes):
    smoother = TemporalSmoother()
    for level in [128] + 20 * [130]:
        planes = [np.full((180 // n, 400 // n), level, np.uint8) for n in (1, 2, 2)]
        result = smoother(scenes[0], planes)
    assert all((plane == 130).all() for plane in result)


@pytest.mark.parametrize(("suffix", "rotation"), [(".mp4", 0), (".mp4", 90), (".ts", 90)])
def test_a_file_is_smoothed_along_its_motion_however_it_is_turned(
    tmp_path, scenes, suffix, rotation
):
    views = [np.rot90(scenes[0][:, 2 * n : 2 * n + 320], -rotation // 90) for n in range(8)]
    source = write_video(tmp_path / "a.mp4", views, rotation=rotation)

    def flickering(frames):
        return (frame + np.uint8(40 + 12 * (n % 2)) for n, frame in enumerate(frames))

    convert_video(
        source, target := tmp_path / f"b{suffix}", flickering, new_smoother=TemporalSmoother
    )
    results = [np.rot90(pixels(frame), frame.rotation // 90) for frame in read_video(target)[0]]
    aligned = [result[:, 30 - 2 * n : 300 - 2 * n] for n, result in enumerate(results)]
    assert np.abs(np.diff(aligned, axis=0)).mean() < 4


def test_bad_videos_are_named_and_the_rest_are_done(tmp_path, scenes):
    (source := tmp_path / "in").mkdir()
    whole = write_video(source / "whole.mp4", [scenes[0][:3, :5]] * 8).read_bytes()
    (source / "half.mp4").write_bytes(whole[: len(whole) // 2])
    (source / "list.mp4").write_text("ffconcat version 1.0\nfile whole.mp4\n")
    report = process_files(enhancer(), source, tmp_path / "out")
    assert [message.split(": ")[-1] for message in report.failures] == [
        "not a video, or cut short"
    ] * 2
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["whole.mp4"]
    assert process_files(enhancer(), source, tmp_path / "out").resumed == report.done
    (refusal,) = process_files(disentangler(), source / "whole.mp4", tmp_path / "maps").failures
    assert "only translate and enhance" in refusal
    with pytest.raises(SettingsError, match="both be videos"):
        process_files(translator(), source / "whole.mp4", tmp_path / "a.jpg")


def test_frames_are_streamed_and_an_interruption_leaves_no_file(tmp_path, scenes):
    source = write_video(tmp_path / "a.mp4", [scenes[0]] * 200, range(0, 8000, 40))

    def interrupted(frames):
        for count, frame in enumerate(frames):
            if count == 150:
                assert next(tmp_path.glob("out/.*.partial")).stat().st_size > 0
                raise KeyboardInterrupt
            yield np.random.default_rng(count).integers(256, size=frame.shape, dtype=np.uint8)

    with pytest.raises(KeyboardInterrupt):
        convert_video(source, tmp_path / "out" / "a.mp4", interrupted)
    assert list((tmp_path / "out").iterdir()) == []


def test_joined_files_go_on_in_time_and_a_cut_off_one_keeps_its_frames(tmp_path, scenes):
    frames = [np.roll(scenes[0], 9 * n, 1) for n in range(30)]
    part = write_video(tmp_path / "part.ts", frames, range(0, 1200, 40), sound=True)
    (joined := tmp_path / "joined.ts").write_bytes(2 * part.read_bytes())
    with contextlib.suppress(PictureError):  # FFmpeg may call the seam damage.
        convert_video(joined, tmp_path / "out.mkv", iter)
    after, sound = read_video(tmp_path / "out.mkv")
    assert np.diff([frame.time for frame in after]) == pytest.approx([0.04] * 59)
    assert len(sound) == 2 * len(read_video(part)[1])

    whole = write_video(tmp_path / "whole.avi", frames, range(30), codec="mpeg4").read_bytes()
    (cut := tmp_path / "cut.avi").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(PictureError, match=r"cut\.avi: it is damaged or cut short\. The rest"):
        convert_video(cut, tmp_path / "rest.avi", iter)
    assert 10 < len(read_video(tmp_path / "rest.avi")[0]) < 30


@pytest.mark.parametrize(
    ("curve", "levels"), [(PQ, [0, 0.38, 0.5807, 1]), (HLG, [0, 0.38, 0.75, 1])], ids=["PQ", "HLG"]
)
def test_high_dynamic_range_has_the_standards_grey_and_white(curve, levels):
    # BT.2408's grey card is 26 cd/m² and its white 203, which our knee takes to 0.8.
    greys = np.tile(65535 * np.array(levels)[None, :, None], 3).astype(np.uint16)
    black, card, white, peak = tone_mapped(greys, curve)[0, :, 1].tolist()
    assert [black, card, white] == pytest.approx(
        255 * np.array([0, 26 / 203, 0.8]) ** (1 / 2.4), abs=1
    )
    assert peak > 250


@pytest.mark.parametrize("kind", ["PQ", "HLG", "full range", "BT.601"])
def test_a_scene_reads_alike_however_its_colours_are_stored(tmp_path, scenes, kind):
    signal, tags = scenes[0] / 255, (1, 1)
    if kind in ("PQ", "HLG"):  # BT.2087's matrix, and then BT.2100's curves from light to signal.
        to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
        nits, tags = (
            203 * signal**2.4 @ np.transpose(to_2020) + 1e-9,
            ({"PQ": PQ, "HLG": HLG}[kind], 9),
        )
        if kind == "PQ":
            power = (nits / 10_000) ** (2610 / 16384)
            signal = ((3424 + 32 * 2413 * power) / (4096 + 32 * 2392 * power)) ** (2523 / 32)
        else:  # Its lower half is enough for a night.
            scene = nits / 1000 * (nits / 1000 @ [0.2627, 0.6780, 0.0593])[..., None] ** (-1 / 6)
            signal = np.sqrt(3 * scene.clip(max=1 / 12))
    matrix = {"full range": 1, "BT.601": 5}.get(kind, 9)
    red, blue = {1: (0.2126, 0.0722), 5: (0.299, 0.114), 9: (0.2627, 0.0593)}[matrix]
    luma = signal @ [red, 1 - red - blue, blue]
    chroma = [(signal[..., n] - luma) / (2 - 2 * k) for n, k in ((2, blue), (0, red))]
    floor, span, swing = (0, 1023, 1023) if kind == "full range" else (64, 876, 896)
    planes = np.stack([floor + span * luma, *(512 + swing * c for c in chroma)]).round()
    with av.open(source := tmp_path / "a.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, {"qp": "0"}, width=400, height=180)
        stream.cctx.pix_fmt = "yuv444p10le"
        frame = av.VideoFrame(400, 180, "yuv444p10le")
        for plane, values in zip(frame.planes, planes, strict=True):
            np.frombuffer(plane, "<u2").reshape(180, -1)[:, :400] = values
        for tagged in (stream.cctx, frame):
            tagged.color_trc, tagged.color_primaries = tags
            tagged.colorspace, tagged.color_range = matrix, 2 if kind == "full range" else 1
        file.mux([*stream.encode(frame), *stream.encode()])

    seen = []
    convert_video(source, tmp_path / "b.mp4", lambda frames: (seen.append(f) or f for f in frames))
    assert np.abs(seen[0] - scenes[0].astype(float)).mean() < 0.6
    (written,), _ = read_video(tmp_path / "b.mp4")
    assert (written.color_trc, written.color_primaries) == (1, 1)
