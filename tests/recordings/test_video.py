import struct
import wave

import av
import numpy as np
import pytest
from footage import encode_video, number_of, numbered

from retrail import BadInput, open_recording
from retrail.core.pictures import resize
from retrail.recordings.video_writer import write_video

CLIP = [numbered(number) for number in range(30)]
FORMATS = [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "libx264"), ("a.avi", "mpeg4")]


def noisy_clip():
    noise = np.random.default_rng(0).integers(0, 255, (30, 48, 12, 3))
    return [np.hstack([image[:, :52], strip]).astype(np.uint8) for image, strip in zip(CLIP, noise, strict=True)]


@pytest.mark.parametrize(("name", "codec"), FORMATS)
def test_frames_come_in_order_with_their_times_each_time_they_are_read(tmp_path, name, codec):
    recording = open_recording(encode_video(tmp_path / name, CLIP, codec=codec))

    for _ in range(2):
        frames = list(recording)
        assert [number_of(frame.image) for frame in frames] == [frame.index for frame in frames] == list(range(30))
        np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(30) / 10, atol=1e-3)
    np.testing.assert_allclose(frames[0].image[2, 30], (255, 0, 0), atol=12)
    assert (recording.count, recording.problems, recording.camera.fov_deg) == (30, [], None)


def test_a_varying_frame_rate_keeps_its_real_times(tmp_path):
    times_ms = [0, 33, 66, 400, 433, 1500, 1533]
    recording = open_recording(encode_video(tmp_path / "a.mp4", CLIP[:7], times_ms), fps=5)
    np.testing.assert_allclose([frame.time_s * 1000 for frame in recording], times_ms, atol=1)


def test_a_bare_stream_is_spaced_at_fps(tmp_path):
    recording = open_recording(encode_video(tmp_path / "raspivid.h264", CLIP[:4]), fps=4)
    assert [frame.time_s for frame in recording] == [0, 0.25, 0.5, 0.75]
    assert not recording.timed


# ISO 14496-12 shows pixel (x, y), with y down, at (a x + c y, b x + d y). The first is a phone held upright.
@pytest.mark.parametrize(("abcd", "turns_clockwise"), [((0, 1, -1, 0), 1), ((-1, 0, 0, -1), 2), ((0, -1, 1, 0), 3)])
def test_phone_rotation_is_applied_once(tmp_path, abcd, turns_clockwise):
    def matrix(a, b, c, d):
        return struct.pack(">9i", a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30)

    upright = numbered(20, 48, 64)
    path = encode_video(tmp_path / "a.mov", [np.rot90(upright, turns_clockwise).copy()] * 2)
    before, _, after = path.read_bytes().rpartition(matrix(1, 0, 0, 1))
    path.write_bytes(before + matrix(*abcd) + after)

    image = next(iter(open_recording(path))).image

    assert image.shape == upright.shape
    assert np.abs(image.astype(int) - upright).mean() < 8


# BT.2408 gives the signal for an 18% grey card, which sRGB shows as 118.
@pytest.mark.parametrize(("transfer", "grey_card", "white"), [(18, 0.38, 0.75), (16, 0.38, 0.58)])
def test_hdr_is_not_washed_out(tmp_path, transfer, grey_card, white):
    frame = av.VideoFrame(64, 48, "yuv420p10le")
    luma = np.full((48, frame.planes[0].line_size // 2), 64 + 876 * grey_card, "<u2")
    luma[24:] = 64 + 876 * white
    frame.planes[0].update(luma)
    for plane in frame.planes[1:]:
        plane.update(np.full(plane.buffer_size // 2, 512, "<u2"))
    frame.color_trc, frame.colorspace, frame.color_primaries = transfer, 9, 9
    tags = {"color_trc": transfer, "colorspace": 9, "color_primaries": 9}
    path = encode_video(tmp_path / "a.mp4", [frame], pixels="yuv420p10le", **tags)

    image = next(iter(open_recording(path))).image

    assert 95 < image[10, 30, 1] < 120  # the card has 26 of white's 203 nits, a little under 18%
    assert image[40, 30].min() > 230  # a plain conversion gives 191 for HLG and 148 for PQ


def test_hd_colours_are_read_by_their_own_matrix(tmp_path):
    green = np.zeros((72, 64), np.uint8)  # BT.709 green is Y 173, Cb 42, Cr 26; BT.601 would show it as (20, 255, 9)
    green[:48], green[48:60], green[60:] = 173, 42, 26
    frame = av.VideoFrame.from_ndarray(green, format="yuv420p")
    frame.colorspace = 1
    image = next(iter(open_recording(encode_video(tmp_path / "a.mp4", [frame], colorspace=1)))).image
    np.testing.assert_allclose(image[20, 20], (0, 255, 0), atol=4)


@pytest.mark.parametrize(
    "tags", [{}, {"colorspace": 1}, {"color_range": 2}, {"pixels": "yuv420p10le", "color_trc": 18}]
)
def test_shrinking_while_reading_gives_the_same_picture_as_shrinking_afterwards(tmp_path, tags):
    colours = np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8)
    recording = open_recording(encode_video(tmp_path / "a.mp4", [colours.repeat(76, 0).repeat(76, 1)] * 4, **tags))

    for whole, small in zip(recording, recording.frames(120), strict=True):
        assert np.median(np.abs(resize(whole.image, 120, 90).astype(int) - small.image).max(axis=2)) <= 2


def test_frames_shrink_on_request_and_never_grow(tmp_path):
    recording = open_recording(encode_video(tmp_path / "a.mp4", [numbered(9, 320, 180)]))
    assert next(recording.frames(160)).image.shape == (90, 160, 3)
    assert next(recording.frames(640)).image.shape == (180, 320, 3)
    assert number_of(next(recording.frames(160)).image) == pytest.approx(9, abs=1)


@pytest.mark.parametrize(
    ("name", "container"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_truncated_video_is_refused_rather_than_taught_in_part(tmp_path, name, container):
    path = encode_video(tmp_path / name, noisy_clip(), container=container)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(BadInput, match="cut short"):
        open_recording(path)


def test_a_damaged_frame_keeps_its_index_and_is_named(tmp_path):
    path = encode_video(tmp_path / "a.mov", CLIP[:6], codec="png", pixels="rgb24")
    pieces = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(pieces[:4]) + b"????" + b"\x89PNG".join(pieces[4:]))
    recording = open_recording(path)

    assert [(frame.index, number_of(frame.image)) for frame in recording] == [(n, n) for n in (0, 1, 2, 4, 5)]
    assert recording.problems == ["Frames skipped as damaged: 1 (frame 3)."]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.mp4", b"", "empty"),
        ("a.mp4", b"not a video" * 99, "not a recording"),
        ("notes.txt", b"FFmpeg would play this as a film\n" * 999, "not a recording"),
        ("list.mp4", b"ffconcat version 1.0\nfile real.mp4\n", "not a recording"),
        ("photo.jpg", b"\xff\xd8", "single picture"),
    ],
)
def test_the_wrong_kind_of_file_is_named_as_such(tmp_path, name, content, cause):
    encode_video(tmp_path / "real.mp4", CLIP[:2])
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        open_recording(tmp_path / name)


def test_sound_alone_is_refused(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    with pytest.raises(BadInput, match="not a recording"):
        open_recording(tmp_path / "a.wav")


def test_a_video_has_no_samples(tmp_path):
    with pytest.raises(BadInput, match="no steering commands"):
        open_recording(encode_video(tmp_path / "12:30 é.mp4", CLIP[:2])).samples()


def test_written_video_plays_at_its_rate_even_with_odd_sides(tmp_path):
    with write_video(tmp_path / "a.mp4", 12.5) as add:
        for number in range(5):
            add(numbered(10 * number, 65, 49))
    frames = list(open_recording(tmp_path / "a.mp4"))
    np.testing.assert_allclose([number_of(frame.image) for frame in frames], [0, 10, 20, 30, 40], atol=1)
    assert frames[-1].time_s == pytest.approx(4 / 12.5)


def test_a_failed_video_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), write_video(tmp_path / "a.mp4", 10) as add:
        add(CLIP[0])
        raise KeyboardInterrupt
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.mp4", b"old")]


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    whole = encode_video(tmp_path / "a.mp4", CLIP[:3]).read_bytes()
    assert b"VideoHandler" in whole
    (tmp_path / "a.mp4").write_bytes(whole.replace(b"VideoHandler", b"Vid\xe9oHandler"))

    assert len(list(open_recording(tmp_path / "a.mp4"))) == 3
