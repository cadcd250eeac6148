import numpy as np
import pytest
from footage import number_of, numbered
from PIL import Image

from retrail import BadInput, open_recording


def save(folder, names):
    for number, name in enumerate(names):
        Image.fromarray(numbered(number)).save(folder / name, quality=95)


@pytest.mark.parametrize(
    "names",
    [
        ["img1.jpg", "IMG2.JPG", "img10.png", "img011.jpeg", "img100.bmp"],
        ["1305031102.175.png", "1305031102.2.png", "1305031102.25.png", "1305031103.0.png"],
        ["9.jpg", "10.jpg", "run1.9.jpg", "run1.10.jpg", "run2.1.jpg"],
    ],
)
def test_pictures_come_in_natural_order_spaced_at_fps(tmp_path, names):
    save(tmp_path, names)
    frames = list(open_recording(tmp_path, fps=4))
    assert [(number_of(frame.image), frame.time_s) for frame in frames] == [(n, n / 4) for n in range(len(names))]


def test_unreadable_pictures_are_named_and_keep_their_index(tmp_path):
    save(tmp_path, [f"{number}.jpg" for number in range(6)])
    (tmp_path / "1.jpg").write_bytes(b"")
    (tmp_path / "3.jpg").write_bytes((tmp_path / "3.jpg").read_bytes()[:-60])
    for stray in ("._0.jpg", ".DS_Store", "Thumbs.db", "0.pose.txt"):
        (tmp_path / stray).write_bytes(b"stray")
    Image.new("I;16", (64, 48)).save(tmp_path / "0.depth.png")
    recording = open_recording(tmp_path)

    for _ in range(2):
        assert [(frame.index, number_of(frame.image)) for frame in recording] == [(n, n) for n in (0, 2, 4, 5)]
    assert recording.count == 6
    assert len(recording.problems) == 1
    assert "2 (1.jpg, 3.jpg)" in recording.problems[0]


def test_a_screenshot_among_the_photos_is_left_out(tmp_path):
    save(tmp_path, ["1.jpg", "2.jpg", "3.jpg"])
    Image.fromarray(numbered(9, 48, 100)).save(tmp_path / "0.png")
    recording = open_recording(tmp_path)
    assert [frame.index for frame in recording] == [1, 2, 3]
    assert "0.png" in recording.problems[0]


@pytest.mark.parametrize("longest_px", [None, 64])
@pytest.mark.parametrize(
    ("orientation", "as_stored"),
    [(1, np.copy), (2, np.fliplr), (3, lambda i: np.rot90(i, 2)), (6, np.rot90), (8, lambda i: np.rot90(i, -1))],
)
def test_exif_orientation_is_applied_once(tmp_path, orientation, as_stored, longest_px):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(as_stored(numbered(20, 192, 256))).save(tmp_path / "a.jpg", exif=exif, quality=95)
    expected = numbered(20, 48, 64) if longest_px else numbered(20, 192, 256)

    image = next(open_recording(tmp_path).frames(longest_px)).image

    assert image.shape == expected.shape
    assert np.abs(image.astype(int) - expected).mean() < 6


@pytest.mark.parametrize(("mode", "colour"), [("L", 200), ("RGBA", (200, 200, 200, 255)), ("I;16", 200 << 8)])
def test_grey_alpha_and_16_bit_pictures_become_rgb(tmp_path, mode, colour):
    Image.new(mode, (32, 32), colour).save(tmp_path / "a.png")
    np.testing.assert_array_equal(next(iter(open_recording(tmp_path))).image, np.full((32, 32, 3), 200))


@pytest.mark.parametrize(
    ("names", "cause"),
    [([], "is empty"), (["a.HEIC"], "as JPEG"), (["a.mp4", "b.txt"], r"1 \.mp4"), (["a.jpg"], "no readable picture")],
)
def test_a_folder_with_no_pictures_says_what_it_has(tmp_path, names, cause):
    for name in names:
        (tmp_path / name).write_bytes(b"junk")
    with pytest.raises(BadInput, match=cause):
        list(open_recording(tmp_path))


@pytest.mark.parametrize("fps", [0, -1, float("nan")])
def test_a_senseless_rate_is_refused(tmp_path, fps):
    with pytest.raises(BadInput, match="--fps"):
        open_recording(tmp_path, fps=fps)


def test_real_folders(data):
    frames = list(open_recording(data / "routes/redkitchen"))
    assert (len(frames), frames[-1].index, frames[0].image.shape) == (150, 149, (240, 320, 3))
    with pytest.raises(BadInput, match="day_left, day_right"):
        open_recording(data / "routes/gardens_point")
