"""The paper's geometric baseline: COLMAP reconstructs the route from dense, large frames and their true poses."""

import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pycolmap
from scipy.spatial import KDTree

from retrail.bench.paper.servoing import Features, matched
from retrail.core.geometry import arc, attitude, between, compose, points_at
from retrail.sim.floor_plan import CELL_M, FloorPlan
from retrail.sim.four_actions import ACTIONS, LEFT
from retrail.sim.good_actions import Teacher
from retrail.sim.paths import Roadmap
from retrail.sim.retracing import CAMERA, Attempt, Trial

SIZE, FRAMES_PER_STEP = (1024, 1024), 5
PAIRED_WITH = (1, 2, 4, 8)  # frames ahead
FRAMES_TRIED, FEWEST_INLIERS = 8, 12
FREE_M = 0.65  # either side of the route
_OPTICAL = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])  # from forward, left, up to right, down, forward


@cache
def _colmap() -> tuple[pycolmap.FeatureExtractor, pycolmap.Camera]:
    pycolmap.logging.minloglevel = 2
    options = pycolmap.FeatureExtractionOptions(num_threads=1)
    # The frames' finest octaves take most of the time, and hold only magnified texels. The threshold suits plain walls.
    options.sift.first_octave, options.sift.peak_threshold, options.sift.upright = 1, 0.001, True
    focal, (width, height) = CAMERA.lens(*SIZE).fx, SIZE
    camera = pycolmap.Camera(
        camera_id=1, model="SIMPLE_PINHOLE", width=width, height=height, params=[focal, width / 2, height / 2]
    )
    return pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu), camera


def _features(image: np.ndarray) -> Features:
    keypoints, descriptors = _colmap()[0].extract_from_uint8_array(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    return np.array(pycolmap.keypoints_to_matrix(keypoints))[:, :2], descriptors.data.astype(np.float32)


class Model:
    """For each frame, the descriptors that were triangulated, and their points."""

    def __init__(self, trial: Trial) -> None:
        poses, steps = trial.taught_poses.copy(), np.arange(len(trial.taught_poses))
        poses[:, 2] = np.unwrap(poses[:, 2])
        self.poses = points_at(poses, steps, np.linspace(0, steps[-1], steps[-1] * FRAMES_PER_STEP + 1))
        features = [_features(trial.pictures_at(pose[None], SIZE)[0]) for pose in self.poses]
        built, self._frames = _triangulated(self.poses, features), []
        for number, (_, descriptors) in enumerate(features, 1):
            image = built.image(number) if built.exists_image(number) else None
            kept = list(image.get_observation_point2D_idxs()) if image else []
            points = (
                [built.point3D(point.point3D_id).xyz for point in image.get_observation_points2D()] if image else []
            )
            self._frames.append((descriptors[kept], np.reshape(points, (-1, 3))))

    def locate(self, image: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
        """The pose from which `image` was taken, matched with frames near `guess`; None if it cannot be found."""
        (pixels, descriptors), (ahead, left, turn) = _features(image), between(guess, self.poses).T
        nearest = np.argsort(np.hypot(ahead, left) + np.abs(turn))[: 2 * FRAMES_TRIED : 2]
        pairs = []
        for known, points in (self._frames[number] for number in nearest):
            here, there = matched(descriptors, known, 0.85).T
            pairs.append(np.column_stack([pixels[here], points[there]]))
        pairs_once = np.unique(np.concatenate(pairs), axis=0)
        options = pycolmap.AbsolutePoseEstimationOptions(ransac={"random_seed": 0, "max_num_trials": 2000})
        found = pycolmap.estimate_and_refine_absolute_pose(pairs_once[:, :2], pairs_once[:, 2:], _colmap()[1], options)
        if found is None or found["num_inliers"] < FEWEST_INLIERS:
            return None
        placed = found["cam_from_world"].inverse().matrix()
        (x, y, z), forward = placed[:, 3], placed[:, 2]
        plausible = abs(z - CAMERA.height_m) < 0.25 and abs(forward[2]) < 0.1
        return np.array([x, y, np.arctan2(forward[1], forward[0])]) if plausible else None


def _triangulated(poses: np.ndarray, features: list[Features]) -> pycolmap.Reconstruction:
    posed, camera = pycolmap.Reconstruction(), _colmap()[1]
    posed.add_camera_with_trivial_rig(camera)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "database.db")
        with pycolmap.Database.open(path) as database, pycolmap.DatabaseTransaction(database):
            database.write_camera(camera, use_camera_id=True)
            database.write_rig(posed.rig(1), use_rig_id=True)
            for number, ((x, y, yaw), (pixels, _)) in enumerate(zip(poses, features, strict=True), 1):
                rotation = _OPTICAL @ attitude(yaw, 0, 0).T
                placing = pycolmap.Rigid3d(np.column_stack([rotation, -rotation @ (x, y, CAMERA.height_m)]))
                posed.add_image_with_trivial_frame(pycolmap.Image(str(number), pixels, 1, number), placing)
                database.write_frame(posed.frame(number), use_frame_id=True)
                database.write_image(posed.image(number), use_image_id=True)
                database.write_keypoints(number, pixels.astype(np.float32))
            _write_matches(database, features)
        options = pycolmap.IncrementalPipelineOptions(num_threads=1, extract_colors=False, random_seed=0)
        options.ba_global_max_refinements, options.ba_global_max_num_iterations = 1, 5  # only points move
        return pycolmap.triangulate_points(posed, path, folder, folder, options=options)


def _write_matches(database: pycolmap.Database, features: list[Features]) -> None:
    """They are not verified pair by pair: with the poses known, triangulation finds the wrong ones."""
    for first, (_, descriptors) in enumerate(features):
        for second in (first + gap for gap in PAIRED_WITH if first + gap < len(features)):
            geometry = pycolmap.TwoViewGeometry(config=pycolmap.TwoViewGeometryConfiguration.CALIBRATED)
            geometry.inlier_matches = matched(descriptors, features[second][1]).astype(np.uint32)
            database.write_two_view_geometry(first + 1, second + 1, geometry)


def _corridor(path: np.ndarray) -> FloorPlan:
    """All that this baseline knows to be free."""
    low, high = path[:, :2].min(axis=0) - 1, path[:, :2].max(axis=0) + 1
    cells = np.stack(np.meshgrid(*map(np.arange, low, high, (CELL_M, CELL_M))), axis=-1)
    line = np.linspace(path[:-1, :2], path[1:, :2], 8).reshape(-1, 2)
    return FloorPlan(np.maximum(FREE_M - KDTree(line).query(cells, distance_upper_bound=FREE_M)[0], 0), low)


def localise_and_plan(trial: Trial) -> Attempt:
    if Model not in trial.shared:
        trial.shared[Model] = Model(trial)
    model, planner = trial.shared[Model], Teacher(replace(trial, roadmap=Roadmap(_corridor(trial.path))))
    guess = trial.path[0]

    def choose(attempt: Attempt) -> int:
        nonlocal guess
        action = LEFT
        if (pose := model.locate(attempt.picture(), guess)) is not None:
            planner.watch(guess := pose)
            action = planner.best_action(pose)
        guess = compose(guess, arc(ACTIONS[action].value.vx, ACTIONS[action].value.yaw_rate))
        return action

    return Attempt(trial, SIZE).run(choose)
