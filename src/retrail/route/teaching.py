"""Teaching: from one pass along a path to a route."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.core.geometry import between, compose
from retrail.core.pictures import encode_jpeg, shrink_to
from retrail.route.matcher import Matcher, Pairing, default_matcher
from retrail.route.odometer import RENEW_M, RENEW_TURN, Odometer
from retrail.route.pose_solver import Relation
from retrail.route.route import MAX_KEY_FRAMES, KeyFrame, Route, with_assumptions
from retrail.route.sighting import Sighting
from retrail.route.verdict import Judge
from retrail.route.view import cached_viewer, natural_span

KEY_EVERY_M, KEY_EVERY_TURN, BLIND_KEY_EVERY_S = 0.3, 0.25, 0.4
TELLING_CONTRAST = 20
KEPT_PX, JPEG_QUALITY = 384, 85
READ_PX = 640  # larger pictures add nothing
# Video has far more frames than odometry needs. While the pace is steady, it leaps from one key frame to the next.
# A frame is held each time that this much may have changed, to be gone through if the leap fails.
HOLD_EVERY_M, HOLD_EVERY_TURN, HOLD_EVERY_S = 0.09, 0.07, 0.19
LONGEST_LEAP_S, LONGEST_LEAP_HEIGHTS = 0.75, 0.65  # the floor streams past a low camera
LEAST_DETAIL_TO_LEAP = 0.4
FASTEST_ODOMETRY = 30.0  # m/s; faster than this, it has been reset


def teach(frames: Iterable[Frame], camera: Camera | None = None, *, matcher: Matcher | None = None) -> Route:
    """Make a route from frames in order. Odometry is used where frames have it, and the pictures where they do not.

    What `camera` leaves unknown is taken from the recording's own calibration, if `frames` is one.
    """
    camera = (camera or Camera()).filled_from(getattr(frames, "camera", Camera()))
    teacher = _Teacher(camera, matcher or default_matcher())
    for count, frame in enumerate(frames):
        if not isinstance(frame, Frame):
            raise BadInput(
                f"teach takes frames, not {type(frame).__name__}. Pass Frame objects, or open_recording(path)."
            )
        teacher.add(frame if frame.index is not None else replace(frame, index=count))
    return teacher.route()


class _Teacher:
    def __init__(self, camera: Camera, matcher: Matcher) -> None:
        self._camera, self._assumed, self._matcher = camera, with_assumptions(camera), matcher
        self._odometer, self._judge = Odometer(rigid=False), Judge()
        self._keys: list[KeyFrame] = []
        self._newest: Frame | None = None
        self._held: list[Frame] = []
        self._velocity: np.ndarray | None = None
        self._relation: Relation | None = None  # of the last frame followed, with the odometer's anchor
        self._live: Sighting | None = None  # the last frame followed, unless odometry followed it
        self._key_sighting: Sighting | None = None
        self._key_pose, self._variances = np.zeros((2, 3))
        self._measured, self._blind, self._smooth = True, False, False

    def add(self, frame: Frame) -> None:
        first, self._newest = self._newest is None, frame
        if first:
            height, width = self._shape = frame.image.shape[:2]
            self._size = shrink_to(frame.image, KEPT_PX).shape[1::-1]
            self._viewer = cached_viewer(self._assumed, width, height, natural_span(self._assumed, width, height))
            self._last = frame
            self._follow_pictures(frame, 0.0)
            self._keep(frame)
            return
        if frame.image.shape[:2] != self._shape:
            raise BadInput(
                f"Frame {frame.index} is {frame.image.shape[1]}x{frame.image.shape[0]}, but those before it are "
                f"{self._shape[1]}x{self._shape[0]}. A route is taught by one camera; take out the other pictures."
            )
        if frame.odometry is not None or not self._smooth or frame.time_s <= self._last.time_s:
            self._go_through([*self._held, frame])
        elif self._leap_is_due(frame):
            self._leap(frame)
        elif self._worth_holding(frame):
            self._held.append(frame)

    def route(self) -> Route:
        if self._newest is None:
            raise BadInput("There are no frames to teach from. Check the source.")
        self._go_through(self._held)
        if self._newest is not self._last:
            self._follow(self._newest)
        if self._keys[-1].index != self._newest.index:
            self._keep(self._newest)
        route = Route(self._camera, (self._size[0], self._size[1]), tuple(self._keys))
        if len(route) < 2:
            raise BadInput("There is only one frame, which makes no route. Record the whole way.")
        return replace(route, weaknesses=self._judge.weaknesses(route, self._matcher))

    def _steady_move(self, dt_s: float) -> np.ndarray:
        return np.zeros(3) if self._velocity is None else self._velocity * dt_s

    def _worth_holding(self, frame: Frame) -> bool:
        dt_s = frame.time_s - (self._held[-1] if self._held else self._last).time_s
        return dt_s >= HOLD_EVERY_S or _reaches(self._steady_move(dt_s), HOLD_EVERY_M, HOLD_EVERY_TURN)

    def _leap_is_due(self, frame: Frame) -> bool:
        move = self._steady_move(dt_s := frame.time_s - self._last.time_s)
        from_key = compose(between(self._key_pose, self._odometer.pose), move)
        return (
            dt_s >= LONGEST_LEAP_S
            or _reaches(move, LONGEST_LEAP_HEIGHTS * self._viewer.height_m, KEY_EVERY_TURN)
            or _reaches(from_key, KEY_EVERY_M, KEY_EVERY_TURN)
        )

    def _leap(self, frame: Frame) -> None:
        """Follow `frame` alone if it is about where the pace says. Tiles repeat, so any other match may be false."""
        live, steady = self._matcher.see(self._viewer, frame.image), self._steady_move(frame.time_s - self._last.time_s)
        (relation,) = self._matcher.relate(live, self._odometer.pairing())
        surprise = between(compose(self._odometer.offset, steady), relation.pose)
        odd = _reaches(surprise, 0.02 + 0.35 * math.hypot(steady[0], steady[1]), 0.15)
        if self._held and (odd or not relation.firm or _detail(relation, live) < LEAST_DETAIL_TO_LEAP):
            self._go_through(self._held)
            self._follow(frame, live)
        else:
            self._held = []
            self._follow(frame, live, relation)
        self._keep_if_due(frame, RENEW_M, RENEW_TURN)

    def _go_through(self, frames: list[Frame]) -> None:
        self._held = []
        for frame in frames:
            self._follow(frame)
            self._keep_if_due(frame, KEY_EVERY_M, KEY_EVERY_TURN)

    def _keep_if_due(self, frame: Frame, every_m: float, every_turn: float) -> None:
        # With no motion to go by, keep every picture that shows something, and a few of those that do not.
        telling = self._live is not None and self._live.view.contrast > TELLING_CONTRAST
        overdue = self._blind and (telling or frame.time_s - self._keys[-1].time_s >= BLIND_KEY_EVERY_S)
        if overdue or _reaches(between(self._key_pose, self._odometer.pose), every_m, every_turn):
            self._keep(frame)

    def _follow(self, frame: Frame, live: Sighting | None = None, relation: Relation | None = None) -> None:
        """`live`, and its `relation` with the odometer's anchor, may have been worked out already."""
        last, self._last = self._last, frame
        dt_s = max(frame.time_s - last.time_s, 1e-3)
        if last.odometry is not None and frame.odometry is not None:
            move = between(last.odometry, frame.odometry)
            if math.hypot(move[0], move[1]) < max(FASTEST_ODOMETRY * dt_s, 1.0):
                self._odometer.skip(move)
                self._variances += np.array([0.03, 0.01, 0.012]) ** 2 * (math.hypot(move[0], move[1]) + abs(move[2]))
                self._live, self._relation, self._smooth = None, None, False
                return
        if self._live is None:  # the pictures take over from odometry
            self._follow_pictures(last, 0.0)
        self._measured = False
        self._follow_pictures(frame, dt_s, live, relation)

    def _follow_pictures(
        self, frame: Frame, dt_s: float, live: Sighting | None = None, relation: Relation | None = None
    ) -> None:
        self._live, steady = live or self._matcher.see(self._viewer, frame.image), self._steady_move(dt_s)
        length = math.hypot(steady[0], steady[1])
        slack = np.array([1.0, 0.3, 1.0]) if self._velocity is None else np.array([0.6, 0.3, 0.6]) * min(dt_s, 1.0)
        self._odometer.expect(steady, (slack + (0.5 * length, 0.2 * length, 0.5 * abs(steady[2]))) * (dt_s > 0))
        self._relation = relation or next(iter(self._matcher.relate(self._live, self._odometer.pairing())), None)
        motion = self._odometer.correct(self._live, self._relation)
        self._variances += motion.variances
        self._blind = self._relation is not None and not motion.seen
        self._smooth = self._relation is not None and self._relation.firm
        if self._relation:
            self._judge.motion(len(self._keys), motion)
        if motion.seen:
            latest = motion.move / dt_s
            self._velocity = latest if self._velocity is None else (self._velocity + latest) / 2

    def _keep(self, frame: Frame) -> None:
        if len(self._keys) >= MAX_KEY_FRAMES:
            raise BadInput(f"The route is past the limit of {MAX_KEY_FRAMES} key frames. Teach it in parts.")
        live = self._live or self._matcher.see(self._viewer, frame.image)
        link = self._relation if self._relation and self._relation.other is self._key_sighting else None
        if link is None and self._key_sighting is not None:
            (link,) = self._matcher.relate(live, [Pairing(self._key_sighting)])
        detail = _detail(link, live) if link else 0.0
        if len(self._keys) == 1:
            self._keys[0] = replace(self._keys[0], detail=detail)
        x, y, yaw = move = between(self._key_pose, self._odometer.pose).tolist()
        errors = math.sqrt(self._variances[0] + self._variances[1]), math.sqrt(self._variances[2])
        assert frame.index is not None
        jpeg = encode_jpeg(shrink_to(frame.image, KEPT_PX), JPEG_QUALITY)
        measured = self._measured and frame.odometry is not None
        self._keys.append(KeyFrame(jpeg, int(frame.index), float(frame.time_s), (x, y, yaw), errors, measured, detail))
        self._judge.key_frame(live, link, np.array(move) if measured else None)
        self._key_sighting, self._key_pose = live, self._odometer.pose
        self._variances, self._measured = np.zeros(3), True


def _reaches(move: np.ndarray, length_m: float, turn: float) -> bool:
    return math.hypot(move[0], move[1]) >= length_m or abs(move[2]) >= turn


def _detail(link: Relation, live: Sighting) -> float:
    return round(link.support / float(live.cells[:, -1].sum() + 1), 3) if link.plausible else 0.0
