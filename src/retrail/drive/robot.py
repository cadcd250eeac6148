"""The robot file: how to reach a robot, its camera, its size and its limits, in TOML."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit
from tomlkit.exceptions import TOMLKitError

from retrail.core.camera import Calibration, Camera
from retrail.core.errors import BadInput
from retrail.core.files import atomic_path
from retrail.core.pilot import Vehicle
from retrail.drive.guards import Guards
from retrail.drive.settings import require_known, settings_from

FORMAT_VERSION = 1
MAX_BYTES = 20_000
_NOTES = {
    "fov_deg": "across the picture's width; leave it out to use the robot's own calibration",
    "height_m": "of the lens above the floor",
    "pitch_deg": "positive looks down",
    "forward_m": "of the lens, ahead of the turning centre",
    "max_speed": "m/s",
    "max_yaw_rate": "rad/s",
    "radius_m": "half the robot's width",
    "min_turn_radius_m": "0 if it turns on the spot",
    "may_reverse": "true lets it back along a route, blind",
}


@dataclass(frozen=True)
class CameraSettings:
    """What the user says of the camera. Each value overrides what the link reports."""

    fov_deg: float | None = None
    height_m: float | None = None
    pitch_deg: float | None = None
    forward_m: float | None = None
    calibration: str | None = None

    def __post_init__(self) -> None:
        if self.fov_deg is not None and self.calibration:
            raise BadInput("A field of view and a calibration both describe the lens. Give only one of them.")
        self.over(Camera())

    def over(self, camera: Camera) -> Camera:
        lens = Calibration.load(self.calibration) if self.calibration else None
        return camera.overridden(**{**asdict(self), "calibration": lens})

    def overridden(self, **settings: Any) -> "CameraSettings":
        """A copy with each setting that is not None. Either description of the lens replaces both."""
        given = {name: value for name, value in settings.items() if value is not None}
        lens: dict[str, Any] = dict.fromkeys(["fov_deg", "calibration"])
        return replace(self, **{**lens, **given} if lens.keys() & given else given)


@dataclass(frozen=True)
class Robot:
    """`url` names the link, without its `options`. Paths in a file are relative to its `folder`."""

    url: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    camera: CameraSettings = field(default_factory=CameraSettings)
    vehicle: Vehicle = field(default_factory=Vehicle)
    guards: Guards = field(default_factory=Guards)
    folder: Path = Path()

    @property
    def scheme(self) -> str:
        return self.url.partition(":")[0]

    @property
    def address(self) -> str:
        return self.url.partition(":")[2]

    def at(self, url: str) -> "Robot":
        """The same robot on the link `scheme:address?name=value&…`. Options are kept if the scheme is the same."""
        base, _, query = url.strip().partition("?")
        kept = self.options if base.partition(":")[0] == self.scheme else {}
        pairs = (option.partition("=") for option in query.split("&") if option)
        return replace(self, url=base, options={**kept, **{name: unquote(value) for name, _, value in pairs}})

    @classmethod
    def load(cls, path: str | Path) -> "Robot":
        path = Path(path)
        tables = _read(path).unwrap()
        version = tables.pop("format_version", FORMAT_VERSION)
        if str(version) != str(FORMAT_VERSION):
            raise BadInput(f"{path} has format {version!r}, but this retrail reads {FORMAT_VERSION}. Upgrade retrail.")
        require_known(tables, ["link", "camera", "vehicle", "guards"], f"the top of {path}")
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise BadInput(f"{name} in {path} must be a table. Write [{name}], with its settings below it.")
        link, camera = tables.get("link", {}), tables.get("camera", {})
        if isinstance(camera.get("calibration"), str):
            lens = Path(camera["calibration"])
            with suppress(RuntimeError):  # a leading ~ that names no user
                lens = lens.expanduser()
            camera["calibration"] = str(path.parent / lens)
        url = str(link.pop("url", ""))
        return cls(
            url,
            link,
            settings_from(CameraSettings, camera, f"[camera] of {path}"),
            settings_from(Vehicle, tables.get("vehicle", {}), f"[vehicle] of {path}"),
            settings_from(Guards, tables.get("guards", {}), f"[guards] of {path}"),
            path.parent,
        ).at(url)

    def save(self, path: str | Path) -> None:
        camera = asdict(self.camera)
        if self.camera.calibration:
            camera["calibration"] = str(Path(self.camera.calibration).resolve())
        link, usual = {"url": self.url, **self.options}, asdict(Guards())
        if self.scheme == "python":
            link["url"] = f"python:{(self.folder / self.address).resolve()}"
        if self.scheme == "sim" and link.get("scene"):
            link["scene"] = str((self.folder / link["scene"]).resolve())
        tables = {
            "link": link,
            "camera": camera,
            "vehicle": asdict(self.vehicle),
            "guards": {name: value for name, value in asdict(self.guards).items() if value != usual[name]},
        }
        document = tomlkit.document().add("format_version", tomlkit.item(FORMAT_VERSION))
        for title, settings in tables.items():
            table = document[title] = tomlkit.table()
            for name, value in settings.items():
                if value is not None:
                    item = tomlkit.item(value)
                    table.add(name, item.comment(_NOTES[name]) if name in _NOTES else item)
                elif name in _NOTES:
                    table.add(tomlkit.comment(f"{name} =   # {_NOTES[name]}"))
        with atomic_path(path) as draft:
            draft.touch(0o600)  # a camera's URL may hold a password
            draft.write_text(document.as_string(), encoding="utf-8")


def _read(path: Path) -> tomlkit.TOMLDocument:
    mend = "`retrail check --link URL -o robot.toml` writes one."
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise BadInput(f"{path} is over {MAX_BYTES} bytes, too large for a robot file. {mend}")
        return tomlkit.parse(data.decode("utf-8-sig"))
    except OSError as error:
        raise BadInput(f"Cannot read the robot file {path}: {error.strerror}. {mend}") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except TOMLKitError as error:
        raise BadInput(f"{path} is not valid TOML: {error}. Mend that line, or start again: {mend}") from error
