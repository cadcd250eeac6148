"""A camera: its lens, and where it sits on the robot."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from retrail.core.errors import BadInput, require_within
from retrail.core.yaml_files import YAML_FAULTS, cause_of, number_in, read_yaml

_COEFFICIENT_COUNTS = {"plumb_bob": (0, 4, 5), "rational_polynomial": (8,), "equidistant": (4,)}


@dataclass(frozen=True, slots=True)
class Calibration:
    """Intrinsics in pixels for pictures of `width` x `height`, with a ROS distortion model (equidistant is fisheye)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        mend = "Calibrate the camera again, or give its field of view instead."
        object.__setattr__(self, "distortion", tuple(self.distortion))
        for name in ("width", "height", "fx", "fy", "cx", "cy"):
            require_within(f"The calibration's {name}", getattr(self, name), 1, 1e5, mend)
        for value in self.distortion:
            require_within("A distortion coefficient", value, -1e4, 1e4, mend)
        if len(self.distortion) not in _COEFFICIENT_COUNTS.get(self.model, ()):
            known = ", ".join(f"{model} ({counts[-1]})" for model, counts in _COEFFICIENT_COUNTS.items())
            raise BadInput(f"Distortion {self.model!r} with {len(self.distortion)} numbers is none of {known}. {mend}")

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        """Read the YAML file that ROS's `camera_calibration` writes."""
        try:
            fields = read_yaml(Path(path))
            if len(matrix := fields["camera_matrix"]["data"]) != 9:
                raise ValueError(f"its camera_matrix has {len(matrix)} numbers, not 9; write decimals with a point")
            fx, _, cx, _, fy, cy, *_ = map(float, matrix)
            distortion = tuple(map(float, fields["distortion_coefficients"]["data"]))
            width, height = (int(number_in(key, fields[key])) for key in ("image_width", "image_height"))
            return cls(width, height, fx, fy, cx, cy, fields.get("distortion_model", "plumb_bob"), distortion)
        except YAML_FAULTS as error:
            raise BadInput(
                f"{path} is not a usable calibration: {cause_of(error)}. "
                "Give the YAML file that ROS's camera_calibration writes."
            ) from error

    @property
    def fov_deg(self) -> float:
        """The angle between the rays through the picture's left and right edges."""
        bearings = np.radians(np.linspace(-110, 110, 881))
        pixels = self.project(np.stack([np.cos(bearings), np.sin(bearings), 0 * bearings], axis=-1))
        seen = bearings[np.abs(pixels[:, 0] - (self.width - 1) / 2) <= self.width / 2]
        return float(np.degrees(np.ptp(seen))) if len(seen) else 0.0

    def project(self, rays: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) of camera-frame rays (..., 3); NaN where the lens does not see them."""
        forward, right, down = rays[..., 0], -rays[..., 1], -rays[..., 2]
        sideways = np.hypot(right, down)
        angle = np.arctan2(sideways, forward)
        if self.model == "equidistant":
            plane = np.stack([right, down], axis=-1) * (self._radius(angle) / np.maximum(sideways, 1e-12))[..., None]
        else:
            plane = self._distort(np.stack([right, down, np.maximum(forward, 1e-6)], axis=-1))
        # A distortion polynomial turns back beyond the calibrated field, and would show rays from outside it.
        probes = np.linspace(0, 2.0 if self.model == "equidistant" else 1.5, 200)
        turning = np.flatnonzero(np.diff(self._radius(probes)) <= 0)
        plane[angle > probes[turning[0] if len(turning) else -1]] = np.nan
        return plane * (self.fx, self.fy) + (self.cx, self.cy)

    def _radius(self, angle: np.ndarray) -> np.ndarray:
        if self.model == "equidistant":
            return angle * np.polyval([*self.distortion[::-1], 1.0], angle**2)
        return self._distort(np.stack([np.sin(angle), 0 * angle, np.cos(angle)], axis=-1))[:, 0]

    def _distort(self, optical: np.ndarray) -> np.ndarray:
        if not any(self.distortion):
            return optical[..., :2] / optical[..., 2:]
        points, still = optical.reshape(-1, 3).astype(float), np.zeros(3)
        plane, _ = cv2.projectPoints(points, still, still, np.eye(3), np.array(self.distortion))
        return plane.reshape(*optical.shape[:-1], 2)


@dataclass(frozen=True, slots=True)
class Camera:
    """`fov_deg` spans the upright picture's width. Positive pitch looks down. `forward_m` is from the turning centre.

    Field of view and height set every distance; None means unknown. A `calibration` sets the field of view itself.
    """

    fov_deg: float | None = None
    height_m: float | None = None
    pitch_deg: float = 0.0
    forward_m: float = 0.0
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        if self.calibration is not None:
            object.__setattr__(self, "fov_deg", self.calibration.fov_deg)
        if self.fov_deg is not None:
            widest = 170 if self.calibration is None else 220
            mend = "Give the angle across the picture's width in degrees; a phone held sideways has about 65."
            require_within("The field of view", self.fov_deg, 20, widest, mend)
        if self.height_m is not None:
            require_within("The camera's height", self.height_m, 0.03, 10, "Give its height above the floor in metres.")
        require_within("The camera's pitch", self.pitch_deg, -45, 60, "Give degrees; positive looks down.")
        require_within("forward_m", self.forward_m, -3, 3, "Give metres ahead of the turning centre.")

    def overridden(self, **settings: Any) -> "Camera":
        """A copy with each setting that is not None. A field of view replaces a calibration."""
        given = {name: value for name, value in settings.items() if value is not None}
        if "fov_deg" in given:
            given.setdefault("calibration", None)
        return replace(self, **given)

    def filled_from(self, other: "Camera") -> "Camera":
        """A copy with `other`'s lens and height where this camera's are unknown."""
        if self == Camera():
            return other
        lens = other if self.fov_deg is None else self
        return replace(
            self, fov_deg=lens.fov_deg, calibration=lens.calibration, height_m=self.height_m or other.height_m
        )

    @property
    def unknowns(self) -> list[str]:
        """Which of "field of view" and "height" are not known."""
        return [name for name, value in (("field of view", self.fov_deg), ("height", self.height_m)) if value is None]

    def lens(self, width: int, height: int) -> Calibration:
        """The intrinsics for pictures of this size."""
        if (full := self.calibration) is None:
            if self.fov_deg is None:
                raise BadInput("The camera's field of view is unknown. Give it with --fov, or as Camera(fov_deg=...).")
            focal = width / 2 / math.tan(math.radians(self.fov_deg) / 2)
            return Calibration(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
        across, down = width / full.width, height / full.height
        if abs(across / down - 1) > 0.03:
            raise BadInput(
                f"The calibration is for {full.width}x{full.height} pictures, but these are {width}x{height}, another "
                "shape. Calibrate in this camera mode, or give the field of view instead."
            )
        cx, cy = (full.cx + 0.5) * across - 0.5, (full.cy + 0.5) * down - 0.5
        return replace(full, width=width, height=height, fx=full.fx * across, fy=full.fy * down, cx=cx, cy=cy)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Camera":
        calibration = fields.get("calibration")
        return cls(**{**fields, "calibration": Calibration(**calibration) if calibration else None})
