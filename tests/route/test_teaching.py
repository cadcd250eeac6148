import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from routes import CAMERA, across_the_hall, circle, gap, hall, lesson, through_a_house

from retrail import BadInput, Camera, Frame, Locator, teach
from retrail.core.geometry import between, compose
from retrail.route.matcher import default_matcher
from retrail.sim.render import Eye, render


def kinds(route):
    return {weakness.kind for weakness in route.weaknesses}


def test_pictures_alone_give_the_true_shape():
    taught = through_a_house()
    end = between(taught.poses[0], taught.poses[-1])
    assert gap(taught.route.poses[-1], end) < 0.8 and taught.route.poses[-1, 2] == pytest.approx(end[2], abs=0.08)
    assert not any(key.measured for key in taught.route.key_frames)
    assert taught.route.key_frames[-1].index == len(taught.frames) - 1
    assert not taught.route.weaknesses


def test_steady_video_is_taught_by_leaps_and_a_jump_in_pace_is_gone_through(monkeypatch):
    taught, matcher, looked = across_the_hall(), default_matcher(), []
    monkeypatch.setattr(matcher, "see", lambda viewer, image, see=matcher.see: looked.append(1) or see(viewer, image))
    assert (
        teach(taught.frames, CAMERA).length_m == pytest.approx(5.5, rel=0.12) and len(looked) < len(taught.frames) / 2
    )
    hurried = [Frame(frame.image, i / 10) for i, frame in enumerate(taught.frames[:50] + taught.frames[50::3])]
    assert teach(hurried, CAMERA).length_m == pytest.approx(5.5, rel=0.12)


def test_odometry_is_kept_exactly_whatever_its_origin_and_through_a_reset():
    taught = lesson(hall(), circle(0.4), odometry=True)
    frames = [replace(frame, odometry=tuple(compose((5, -7, 2), frame.odometry))) for frame in taught.frames]
    route = teach(frames, CAMERA)
    np.testing.assert_allclose(route.poses[-1], between(taught.poses[0], taught.poses[-1]), atol=1e-6)
    assert all(key.measured for key in route.key_frames) and not route.weaknesses
    reset = teach(frames[:40] + taught.frames[40:], CAMERA)
    assert gap(reset.poses[-1], route.poses[-1]) < 0.15


def test_numpy_numbers_and_a_reused_odometry_array(tmp_path):
    odometry = np.zeros(3)

    def frames():
        for frame in across_the_hall().frames:
            yield Frame(frame.image, frame.time_s, odometry)
            odometry[0] += 0.05

    route = teach(frames(), Camera(np.float32(80), np.float32(0.5)))
    route.save(tmp_path / "a.route")
    assert route.length_m > 5


def test_a_pause_adds_no_key_frames_and_no_distance():
    taught = across_the_hall()
    images = [frame.image for frame in taught.frames]
    paused = teach(
        [Frame(image, i / 10) for i, image in enumerate(images[:50] + images[50:51] * 100 + images[50:])], CAMERA
    )
    assert len(paused) <= len(taught.route) + 2 and paused.length_m == pytest.approx(taught.route.length_m, abs=0.25)


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("dark", lambda image: image // 20),
        ("blurred", lambda image: cv2.blur(image, (21, 3))),
        ("featureless", lambda image: np.full_like(image, 150)),
    ],
)
def test_the_verdict_names_a_spoilt_stretch(kind, spoil):
    frames = through_a_house().frames
    route = teach([replace(f, image=spoil(f.image)) if 60 <= i < 110 else f for i, f in enumerate(frames)], CAMERA)
    found = [w for w in route.weaknesses if w.kind == kind]
    assert found and all(50 <= route.key_frames[w.first].index <= route.key_frames[w.last].index <= 120 for w in found)


def test_the_verdict_names_stillness_gaps_climbs_look_alikes_and_bad_odometry():
    frames = through_a_house().frames
    assert "still" in kinds(teach([replace(frames[0], time_s=t) for t in range(10)], CAMERA))
    assert "fast" in kinds(teach(frames[:20] + frames[140:], CAMERA))
    twice = [Frame(frame.image, i / 10) for i, frame in enumerate(frames + frames)]
    assert "alike" in kinds(teach(twice, CAMERA))
    taught = through_a_house()
    eyes = [Eye(x, y, 1.2 - np.clip((i - 40) * 0.02, 0, 0.6), yaw) for i, (x, y, yaw) in enumerate(taught.poses[:110])]
    descent = [Frame(render(taught.scene, eye).colour, i / 10) for i, eye in enumerate(eyes)]
    assert "level" in kinds(teach(descent, Camera(80, 1.2)))
    mirrored = [
        replace(f, odometry=(f.odometry[0], -f.odometry[1], -f.odometry[2]))
        for f in lesson(hall(), circle(0.4), True).frames
    ]
    assert "slipping" in kinds(teach(mirrored, CAMERA))


def test_a_route_with_an_unknown_camera_can_be_taught_again_from_itself():
    taught = across_the_hall()
    unknown = teach(taught.frames)
    assert unknown.camera == Camera() and "unknown" in unknown.summary()["problems"][0]
    assert teach(unknown.frames(), CAMERA).length_m == pytest.approx(5.5, rel=0.15)


def test_bad_frames_are_refused():
    first = across_the_hall().frames[0]
    for frames, cause in [
        ([], "no frames"),
        ([first], "only one frame"),
        ([first.image], "not ndarray"),
        ([first, Frame(first.image[:100], 1.0)], "160x100"),
    ]:
        with pytest.raises(BadInput, match=cause):
            teach(frames, CAMERA)


def test_locating_follows_stops_and_skips_from_an_unknown_start():
    taught, order = through_a_house(), [*range(50, 70), *[70] * 10, *range(120, 140), *range(20, 30)]
    locator = Locator(taught.route)
    found = [locator.locate(taught.frames[index]).taught_frame for index in order]
    assert (
        np.mean([frame is not None and abs(frame - index) <= 2 for frame, index in zip(found, order, strict=True)])
        > 0.9
    )


def test_a_view_turned_left_has_a_positive_heading_and_another_place_has_none():
    taught = across_the_hall()
    locator, turned = Locator(taught.route), taught.robot(50)
    assert locator.locate(Frame(np.full((120, 160, 3), 90, np.uint8), 0)).status == "searching"
    turned.move(0, math.radians(12))
    found = locator.locate(turned.frame())
    assert math.degrees(found.heading) == pytest.approx(12, abs=1.5) and found.taught_frame == pytest.approx(50, abs=3)
    noise = np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8)
    lost = locator.locate(Frame(noise, 1))
    assert (lost.status, lost.taught_frame, lost.heading) == ("lost", None, None)
