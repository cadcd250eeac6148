"""A picture of a failed trial: both paths from above, the last frames, and what the pilot believed."""

from pathlib import Path

import cv2
import numpy as np

from retrail.bench.route.driving import Run
from retrail.bench.sweep import Record
from retrail.core.geometry import between, compose
from retrail.core.pictures import resize
from retrail.sim.top_view import TopView


def draw_failure(run: Run, record: Record, path: Path) -> None:
    robot, poses, navigator = run.trial.robot, np.array(run.poses), run.pilot.navigator_for(run.ticks[-1].frame)
    whole, close = (
        TopView(robot.scene.plan, run.trial.taught, (360, 360)),
        TopView(robot.scene.plan, poses[-1:], (360, 360), 3),
    )
    views = [whole.background.copy(), close.background.copy()]
    odometer_origin = compose(robot.pose, between(navigator.odometer.pose, np.zeros(3)))
    for point in navigator.lookout.obstacles.occupied_points():
        close.disc(views[1], compose(odometer_origin, (*point, 0)), 0.02, (240, 150, 30))
    believed = compose(
        robot.pose, between(navigator.tracker.pose, navigator.course.poses) / (*[navigator.tracker.scale] * 2, 1)
    )
    close.line(views[1], believed[navigator.course.stops_near(navigator.tracker.along, 3)], (60, 120, 230), 1)
    for top, view in zip((whole, close), views, strict=True):
        top.line(view, run.trial.taught, (60, 170, 90), 1)
        top.line(view, poses, (210, 50, 50), 1)
        top.robot(view, poses[-1], robot.vehicle.radius_m, (210, 50, 50))
    nearest = run.trial.route.key_frames[
        navigator.course.keys[navigator.course.stops_near(navigator.tracker.along, 0)[0]]
    ]
    pictures = [run.ticks[max(len(run.ticks) - back, 0)].frame.image for back in (60, 30, 15, 7, 1)] + [nearest.image]
    strip = np.vstack([np.hstack([resize(picture, 160, 120) for picture in pictures[i : i + 2]]) for i in (0, 2, 4)])
    sheet = np.hstack([*views, strip])
    caption = "{world}: {outcome} after {driven_m:.1f} m".format(**record)
    caption += f" (seed {path.stem}, {robot.camera.fov_deg} degrees, {robot.camera.height_m} m up)"
    cv2.putText(sheet, caption, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (200, 0, 120), 1, cv2.LINE_AA)
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), sheet[..., ::-1])
