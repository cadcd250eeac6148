import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from routes import across_the_hall

from retrail import BadInput, Calibration, Camera, Route
from retrail.route.route import Weakness


@pytest.fixture
def saved(tmp_path):
    across_the_hall().route.save(path := tmp_path / "hall.route")
    return path


def rewritten(path, change=lambda index: None, pictures=None):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(index := json.loads(members["route.json"]))
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, data in (members | {"route.json": json.dumps(index)} | (pictures or {})).items():
            archive.writestr(name, data)
    return path


def test_everything_survives_saving(tmp_path):
    lens = Calibration(640, 480, 300, 301, 320, 240, "equidistant", (0.1, 0, 0, 0))
    route = replace(
        across_the_hall().route, camera=Camera(None, 0.4, 5, 0.1, lens), weaknesses=(Weakness("dark", 1, 3),)
    )
    route = route.with_mark("Küche <b>", frame=20)
    route.save(tmp_path / "a.route")
    assert Route.load(tmp_path / "a.route") == route


def test_a_route_of_format_1_opens_whole():
    route = Route.load(Path(__file__).parent / "format_1.route")
    assert (route.camera, route.size, dict(route.marks)) == (Camera(80, 0.5, 3, 0.1), (32, 24), {"door": 1})
    assert route.weaknesses == (Weakness("dark", 0, 1),)
    assert [(key.index, key.time_s, key.measured) for key in route.key_frames] == [
        (0, 0.0, True),
        (7, 0.7, True),
        (15, 1.5, False),
    ]
    np.testing.assert_allclose(route.poses, [[0, 0, 0], [1, 0, np.pi / 2], [1, 2, np.pi / 2]], atol=1e-9)
    np.testing.assert_allclose(route.key_frames[2].image.mean(axis=(0, 1)), (200, 40, 10), atol=3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda index: index.update(format_version=2), "Upgrade retrail"),
        (lambda index: index.update(format="other"), "another format"),
        (lambda index: index.pop("camera"), "missing: 'camera'"),
        (lambda index: index["camera"].update(height_m=-1), "height is -1"),
        (lambda index: index.update(key_frames=[]), "0 key frames"),
        (lambda index: index.update(marks={"a": 999}), "key frame that it does not have"),
        (lambda index: index.update(size=[99999, 10]), "99999x10"),
        (lambda index: index["key_frames"][2].update(move=[float("nan"), 0, 0]), "key frame 2"),
        (lambda index: index["key_frames"][2].update(move=[1]), "damaged"),
    ],
)
def test_a_wrong_index_is_refused_with_its_cause(saved, change, cause):
    with pytest.raises(BadInput, match=cause):
        Route.load(rewritten(saved, change))


@pytest.mark.parametrize(
    ("picture", "cause"), [(b"text", "picture 1 is not a JPEG"), (bytes(6_000_000), "over 5 MB")], ids=["text", "huge"]
)
def test_a_wrong_picture_is_refused(saved, picture, cause):
    with pytest.raises(BadInput, match=cause):
        Route.load(rewritten(saved, pictures={"key_frames/000001.jpg": picture}))


def test_damage_anywhere_is_refused_or_harmless(saved):
    whole, route, rng = saved.read_bytes(), Route.load(saved), np.random.default_rng(0)
    for length in (0, 10, len(whole) // 2, len(whole) - 5):
        saved.write_bytes(whole[:length])
        with pytest.raises(BadInput, match="damaged"):
            Route.load(saved)
    for place in [*rng.integers(len(whole), size=60), *range(len(whole) - 300, len(whole)), *range(60)]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert Route.load(saved) == route
        except BadInput as error:
            assert "damaged" in str(error)
