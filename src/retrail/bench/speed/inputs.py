"""What the rows are timed on: simulated walks, drives and routes, from seeds that nothing was tuned on."""

from dataclasses import dataclass, replace
from pathlib import Path

import av
import cv2
import numpy as np

from retrail.bench.speed.processes import RETRAIL, run
from retrail.bench.sweep import REPORTED_SEEDS
from retrail.core.camera import Camera
from retrail.core.files import atomic_path
from retrail.core.pilot import Vehicle
from retrail.route.route import Route
from retrail.sim.buildings import building
from retrail.sim.demonstrations import Trace, walked
from retrail.sim.paths import wander
from retrail.sim.render import DAYLIGHT, Light
from retrail.sim.robot import SimRobot, with_noise

SEED = REPORTED_SEEDS[-1]
SIZES = {"small": 1, "large": 10}
WALK_M, DRIVE_M, LANE_S = 4, 5, 12  # of a small input
PHONE, FULL_HD, SENSOR_NOISE = Camera(fov_deg=68, height_m=1.4), (1920, 1080), 3.0
VIDEO_HZ = 30
# Decoding takes longer at a higher bit rate, so a compact video is the harder test.
AS_A_PHONE, COMPACT = {"preset": "superfast", "b": "16M"}, {"preset": "veryfast", "crf": "23"}
TRACK, DRONE = f"sim:?track={SEED}", f"sim:?seed={SEED}&drone=true"


@dataclass(frozen=True)
class Inputs:
    """Recordings are slow to make, and are kept in `folder`. All else goes in `scratch`, which starts empty."""

    folder: Path
    scratch: Path
    data: Path

    def walk(self, length_m: float, again: bool, from_phone: bool) -> Path:
        """H.264 at 1080p. `again` is another walk of the same way, under other light."""
        video = self.folder / f"walk-{length_m:g}m{'-again' * again}{'-phone' * from_phone}.mp4"
        if not video.exists():
            house, rng = building(SEED), np.random.default_rng([SEED, again])
            path = wander(house.plan, np.random.default_rng(SEED), length_m)
            light, size = Light.random(rng) if again else DAYLIGHT, (FULL_HD[0] // 2, FULL_HD[1] // 2)
            holder = SimRobot(house, np.zeros(3), PHONE, Vehicle(), light=light, size=size)
            with atomic_path(video) as draft, av.open(str(draft), "w", "mp4") as file:
                stream = file.add_stream("libx264", VIDEO_HZ, options=AS_A_PHONE if from_phone else COMPACT)
                stream.codec_context.width, stream.codec_context.height = FULL_HD
                for frame in walked(holder, path, Trace([], []), rng, VIDEO_HZ):
                    image = with_noise(cv2.resize(frame.image, FULL_HD), SENSOR_NOISE, rng)
                    planes: np.ndarray = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
                    file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
                file.mux(stream.encode(None))
        return video

    @staticmethod
    def link(times: int) -> str:
        return f"sim:?seed={SEED}&length={DRIVE_M * times}"

    def drive(self, times: int) -> Path:
        return self._made(self.folder / f"drive-{times}.mcap", "record", "--link", self.link(times), "--until-still", 1)

    def route(self, times: int) -> Path:
        return self._made(self.scratch / f"drive-{times}.route", "teach", self.drive(times))

    def kilometres(self, share: float) -> Path:
        """A short route, repeated."""
        route, file = Route.load(self.route(1)), self.scratch / f"{share}km.route"
        replace(route, key_frames=route.key_frames * round(1000 * share / route.length_m)).save(file)
        return file

    def lane_log(self, times: int) -> Path:
        return self._made(self.folder / f"lane-{times}.mcap", "record", "--link", TRACK, "--seconds", LANE_S * times)

    def lane_model(self) -> Path:
        return self._made(self.scratch / "lane.onnx", "lane", "train", self.lane_log(10), "--steps", 200)

    @staticmethod
    def _made(file: Path, *command: object) -> Path:
        if not file.exists():
            run(*RETRAIL, *command, "-o", file)
        return file
