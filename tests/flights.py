"""A plain hall to fly in."""

import numpy as np

from retrail import Camera, FlightPilot, Vehicle
from retrail.sim.builder import Builder
from retrail.sim.flight.drone import Airframe, SimDrone
from retrail.sim.flight.sites import Site
from retrail.sim.textures import Atlas

CAMERA, VEHICLE = Camera(fov_deg=90, height_m=1.0), Vehicle(max_speed=1.0)


def hall(half_m=7.0, boxes=()):
    """Tiled, with brick walls. Each of `boxes` is (foot, size)."""
    rows, columns = np.mgrid[:64, :64]
    tiles = np.where(((rows // 32 + columns // 32) % 2)[..., None], (170, 160, 150), (110, 105, 100))
    bricks = np.where(((rows % 16 < 2) | ((columns + 16 * (rows // 16)) % 32 < 2))[..., None], 200, (150, 80, 60))
    build = Builder(Atlas.of([picture.astype(np.uint8) for picture in (tiles, bricks, 0 * tiles + 220)]))
    floor, wall, white, blue = (*map(build.material, range(3)), build.material(2, (0.2, 0.3, 0.8)))
    build.begin()
    for z, material in ((0, floor), (2.8, white)):
        build.sheet(-half_m, -half_m, half_m, half_m, z, material)
    for side in (-half_m, half_m):
        build.box((side, 0, 0), (0.02, 2 * half_m, 2.8), wall)
        build.box((0, side, 0), (2 * half_m, 0.02, 2.8), wall)
    for foot, size in boxes:
        build.begin()
        build.box(foot, size, blue)
    return Site(build.scene())


def launch(site, camera=CAMERA, vehicle=VEHICLE, size=(128, 96), pilot=None, **airframe):
    """A drone in the middle of `site`, facing along x, and its pilot."""
    drone = SimDrone(site, (0, 0, camera.height_m, 0), camera, vehicle, Airframe(**airframe), size=size)
    return drone, FlightPilot(camera, vehicle, **(pilot or {}))


def flown(drone, pilot, seconds, rate_hz=8):
    """Each step with the position at which it was taken."""
    log = []
    while len(log) < seconds * rate_hz and not (log and log[-1][0].status == "arrived"):
        log.append((pilot.step(drone.frame()), drone.position))
        drone.advance(log[-1][0].command, 1 / rate_hz)
    return [step for step, _ in log], np.array([position for _, position in log])
