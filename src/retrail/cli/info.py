"""`retrail info`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retrail.cli import options
from retrail.core.errors import BadInput
from retrail.core.files import require_free

if TYPE_CHECKING:
    from retrail.recordings import Recording
    from retrail.recordings.preview import Preview

app = typer.Typer()
Line = tuple[str, str]
_WORLD_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".yaml", ".yml")


@app.command()
def info(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A recording, route, model, calibration, mesh file or ROS map.")
    ],
    preview: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Also write a sheet of its pictures, as retrail sees them.")
    ] = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    column: options.Column = None,
    turn_unit: options.TurnUnit = None,
    turn_positive: options.TurnPositive = None,
    up: options.Up = None,
    scale: options.Scale = 1.0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Say what a file holds, and what is wrong with it."""
    from retrail.core.camera import Camera
    from retrail.recordings.preview import Preview

    sheet = None if preview is None else Preview(preview)
    if sheet:
        require_free(sheet.path, force)
    if source.suffix.lower() == ".onnx":
        about = _about_model(source, sheet)
    elif _is_calibration(source):
        about = {"kind": "calibration", "camera": options.camera_with_flags(Camera(), calibration=source).to_dict()}
    elif source.suffix.lower() in _WORLD_SUFFIXES and source.name != "metadata.yaml":
        about = _about_world(source, up, scale, sheet)
    elif source.suffix.lower() == ".route" or _is_route(source):
        about = _about_route(source, sheet)
    else:
        recording = options.recording_with_flags(source, fps, topic, column, turn_unit, turn_positive)
        about = _about_recording(recording, sheet)
    if sheet:
        sheet.save()
        options.tell(f"Wrote {sheet.path}.")
    if as_json:
        options.print_json(about)
        return
    lines = list(_recording_lines(about) if about["kind"] == "recording" else _plain_lines(about))
    lines += [("Problem", problem) for problem in about.get("problems", [])]
    width = max(len(label) for label, _ in lines)
    options.show("\n".join([str(source), *(f"  {label:{width}}  {text}" for label, text in lines)]))


def _about_model(path: Path, sheet: "Preview | None") -> dict[str, Any]:
    from retrail.core.models import load_model

    if sheet:
        raise BadInput("A model holds no pictures. Leave out --preview.")
    return load_model(path).about


def _is_calibration(path: Path) -> bool:
    from retrail.core.yaml_files import YAML_FAULTS, read_yaml

    with suppress(*YAML_FAULTS):
        return path.suffix.lower() in (".yaml", ".yml") and "camera_matrix" in read_yaml(path)
    return False


def _about_world(path: Path, up: str | None, scale: float, sheet: "Preview | None") -> dict[str, Any]:
    import numpy as np

    from retrail.sim.render import Eye, render
    from retrail.sim.worlds import describe_world, open_world

    scene = open_world(path, up=up, scale=scale)
    if sheet:
        yaws = np.radians(np.arange(0, 360, 10))
        for x, y in scene.plan.open_points[sheet.worth_offering(len(scene.plan.open_points))]:
            eye = Eye(x, y, 0.6, yaw=yaws[scene.plan.ranges((x, y), yaws, 20).argmax()], fov_deg=80)  # the longest view
            sheet.offer(render(scene, eye, (320, 240)).colour, f"from ({x:.1f}, {y:.1f}), 0.6 m up")
    return {"kind": "world", "size": describe_world(scene)}


def _is_route(path: Path) -> bool:
    from zipfile import is_zipfile

    return path.is_file() and path.suffix.lower() != ".zip" and is_zipfile(path)


def _about_route(path: Path, sheet: "Preview | None") -> dict[str, Any]:
    from retrail.route.route import Route

    route = Route.load(path)
    if sheet:
        for key in sheet.worth_offering(len(route)):
            sheet.offer(route.key_frames[key].image, f"frame {route.key_frames[key].index}, {route.along_m[key]:.1f} m")
    return {"kind": "route", **route.summary()}


def _about_recording(recording: "Recording", sheet: "Preview | None") -> dict[str, Any]:
    from retrail.recordings.summary import summarise

    return summarise(recording, sheet, lambda items: options.progress(items, "Reading", recording.count))


def _recording_lines(about: dict[str, Any]) -> Iterator[Line]:
    yield "Format", ", ".join(str(about[key]) for key in ("format", "codec", "hdr") if key in about)
    if about["frames"]:
        turned = f", turned upright by {about['rotation_deg']} degrees" if "rotation_deg" in about else ""
        yield "Frames", f"{about['frames']} of {about['width']}x{about['height']}{turned}"
        rate = f" at {about['fps']:g} Hz" if about["fps"] else ""
        yield "Time", f"{about['duration_s']:.1f} s{rate}" + ("" if about["timed"] else " (assumed; set it with --fps)")
        yield "Camera", _camera_text(about["camera"])
        yield "Odometry", "none" if about["odometry_m"] is None else f"{about['odometry_m']:.2f} m travelled"
        yield from _command_lines(about)
    if "sign" in about:
        yield "Sign", about["sign"]
    used = {about.get(f"{role}_topic"): f"  <- {role}" for role in ("camera", "odometry", "command")}
    for name, topic in about.get("topics", {}).items():
        yield "Topic", f"{name}: {topic['messages']} {topic['type']}{used.get(name, '')}"


def _command_lines(about: dict[str, Any]) -> Iterator[Line]:
    if not about.get("samples"):
        yield "Commands", "none"
        return
    yield "Commands", "{samples} samples; stretches: {stretches}; in takeovers: {takeover_samples}".format(**about)
    yield (
        "Turn",
        "mean {turn_mean:+.3f}, from {turn_min:+.2f} to {turn_max:+.2f} ({turn_unit}, left positive)".format(**about),
    )
    straight = max(0, 1 - about["left_share"] - about["right_share"])
    yield "Balance", f"{about['left_share']:.0%} left, {straight:.0%} straight, {about['right_share']:.0%} right"


def _camera_text(camera: dict[str, Any]) -> str:
    lens = "field of view unknown" if camera["fov_deg"] is None else f"{camera['fov_deg']:.0f} degrees across"
    height = "height unknown" if camera["height_m"] is None else f"{camera['height_m']:g} m up"
    pitch = f", pitched {camera['pitch_deg']:g} degrees down" if camera["pitch_deg"] else ""
    return f"{lens}{' (calibrated)' if camera['calibration'] else ''}, {height}{pitch}"


def _plain_lines(about: dict[str, Any], prefix: str = "") -> Iterator[Line]:
    for key, value in about.items():
        if key == "camera" and isinstance(value, dict) and "calibration" in value:
            yield prefix + key, _camera_text(value)
        elif isinstance(value, dict) and value:
            yield from _plain_lines(value, f"{prefix}{key}.")
        elif key != "problems":
            yield prefix + key, _plain_text(value)


def _plain_text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return ", ".join(map(_plain_text, value)) or "none"
    return "unknown" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
