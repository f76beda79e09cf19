import numpy as np
import pytest
from test_learnt_enhancer import photo, underexposed
from test_video import pixels, read_video, write_video

from n2d3_core import enhance, stream
from n2d3_core.errors import PictureError, SettingsError
from n2d3_core.inference.pictures import enhancer
from n2d3_core.inference.runner import process_files

UNLIT = np.s_[:30]


@pytest.fixture(scope="module")
def room():
    return underexposed(photo("street_pano3_yaw115", 96, 128), stops=7, noise=0)


@pytest.fixture(scope="module")
def headlights(room):
    """They sweep over the lower half within eight frames, and never reach the top."""
    rows, columns = np.mgrid[:96, :128, :1][:2]
    beams = (
        np.exp(-(((columns - x) / 35) ** 2 + ((rows - 80) / 20) ** 2)) for x in range(-90, 230, 32)
    )
    return [(room * (1 + 12 * beam)).clip(0, 255).astype(np.uint8) for beam in beams]


def largest_step(results):
    return np.abs(np.diff([result[UNLIT].mean() for result in results])).max()


def test_the_exposure_does_not_pump_as_headlights_pass_in_a_stream_or_a_video(headlights, tmp_path):
    source = write_video(tmp_path / "a.mp4", headlights, range(0, 400, 40))
    process_files(enhancer(), source, tmp_path / "b.mp4").raise_failures()
    assert largest_step(map(enhance, headlights)) > 15
    assert largest_step(stream(headlights)) < 3
    assert largest_step(map(pixels, read_video(tmp_path / "b.mp4")[0])) < 3


def test_the_exposure_jumps_at_a_cut_or_a_new_size_and_else_catches_up(room):
    street = underexposed(photo("street_e1", 96, 128), stops=3)
    frames = [room, room, street, room[:64]]
    for frame, result in zip(frames, stream(frames), strict=True):
        assert np.abs(result - enhance(frame).astype(int)).max() <= 1

    levels = [result.mean() for result in stream([2 * room] + 120 * [room])]
    assert levels[1] < levels[0] - 20
    assert levels[-1] == pytest.approx(enhance(room).mean(), abs=4)


@pytest.mark.parametrize("frames", [1, 25], ids=["a switch", "a fade"])
def test_a_scene_that_brightens_as_a_whole_is_not_burnt_out(room, frames):
    lit = photo("street_pano3_yaw115", 96, 128)
    shares = np.linspace(0, 1, frames + 1).tolist() + [1] * 5
    video = [(room + share * (lit - room)).astype(np.uint8) for share in shares]
    assert max(result.mean() for result in stream(video)) < lit.mean() + 25


@pytest.mark.parametrize("method", ["enhance", "translate"])
def test_each_result_comes_before_the_next_frame_even_from_one_reused_buffer(method, headlights):
    asked = []

    def camera():
        buffer = np.empty_like(headlights[0])
        for frame in headlights[:4]:
            asked.append(frame)
            buffer[:] = frame[..., ::-1]
            yield buffer[..., ::-1]

    expected = stream(headlights, method, strength=0.8)
    for count, result in enumerate(stream(camera(), method, strength=0.8), 1):
        assert len(asked) == count
        assert np.array_equal(result, next(expected))


def test_a_stream_flickers_less_than_single_frames(room):
    noise = np.random.default_rng(0).normal(0, 2, (8, *room.shape))
    frames = list((room + noise).round().clip(0, 255).astype(np.uint8))
    steady, single = (np.array(list(x), int) for x in (stream(frames), map(enhance, frames)))
    assert np.abs(np.diff(steady, axis=0)).mean() < 0.5 * np.abs(np.diff(single, axis=0)).mean()


def test_wrong_settings_are_refused_before_any_frame_and_a_wrong_frame_is_named(room):
    with pytest.raises(SettingsError, match="Did you mean 'enhance'"):
        stream([], "enhanse")
    with pytest.raises(SettingsError, match="stops"):
        stream([], "translate", stops=1)
    for frame in (None, room / 255, room[..., 0], room[:0]):
        with pytest.raises(PictureError, match="uint8 RGB array"):
            next(stream([frame]))
