"""`retrail teach`, `locate` and `mark`."""

import math
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli import options
from retrail.core.errors import BadInput
from retrail.core.files import require_free

if TYPE_CHECKING:
    from retrail.recordings import Recording
    from retrail.route.route import Route

app = typer.Typer()
_MARK_HELP = "A place to name, by seconds from the start (kitchen=42s) or by source frame (kitchen=1260)."


@app.command()
def teach(
    source: options.Source,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="ROUTE", help="The route file to write.")],
    fov: options.Fov = None,
    height: options.Height = None,
    pitch: options.Pitch = None,
    forward: options.Forward = None,
    calibration: options.CalibrationFile = None,
    marks: Annotated[list[str] | None, typer.Option("--mark", metavar="NAME=WHEN", help=_MARK_HELP)] = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Make a route from one pass along a path, and judge it. SOURCE may also be a route, to give it a camera."""
    from retrail.cli.verdict_picture import draw_verdict
    from retrail.route import teaching
    from retrail.route.route import Route

    picture, wanted = output.with_name(f"{output.name}.png"), [_parsed_mark(mark) for mark in marks or ()]
    require_free(output, force)
    require_free(picture, force)
    flags = fov, height, pitch, forward, calibration
    if source.suffix.lower() == ".route":
        old = Route.load(source)
        route = teaching.teach(
            options.progress(old.frames(), "Teaching", len(old)), options.camera_with_flags(old.camera, *flags)
        )
        wanted = [(name, old.key_frames[key].index, None) for name, key in old.marks.items()] + wanted
    else:
        require_free(output, force, inputs=[source])
        recording = options.recording_with_flags(source, fps, topic)
        camera = options.camera_with_flags(recording.camera, *flags)
        route = teaching.teach(
            options.progress(recording.frames(teaching.READ_PX), "Teaching", recording.count), camera
        )
        options.tell_problems(recording)
    for name, frame, time_s in wanted:
        route = route.with_mark(name, frame=frame, time_s=time_s)
    route.save(output)
    draw_verdict(route, picture)
    about = route.summary()
    if as_json:
        options.print_json(about)
        return
    options.show(f"Wrote {output}: {about['length_m']:.1f} m ({about['distances']}), {len(route)} key frames.")
    for problem in about["problems"] or ["No weak stretch was found."]:
        options.show(f"  {problem}")
    options.show(f"The path is drawn in {picture}.")


@app.command()
def mark(
    route_file: options.RouteFile,
    marks: Annotated[list[str] | None, typer.Argument(metavar="NAME=WHEN...", help=_MARK_HELP)] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Take a mark away.")] = None,
) -> None:
    """Name places on a route, for `repeat --to NAME`, and list them."""
    from retrail.route.route import Route

    route = before = Route.load(route_file)
    for name in remove or ():
        route.key_of(name)
        route = replace(route, marks={other: key for other, key in route.marks.items() if other != name})
    for name, frame, time_s in map(_parsed_mark, marks or ()):
        route = route.with_mark(name, frame=frame, time_s=time_s)
    if route is not before:
        route.save(route_file)
    lines = [
        f"{name}: {at['along_m']:.1f} m along, frame {at['frame']}" for name, at in route.summary()["marks"].items()
    ]
    options.show("\n".join(lines) or "The route has no marks.")


def _parsed_mark(text: str) -> tuple[str, int | None, float | None]:
    name, _, when = text.rpartition("=")
    try:
        return (name, None, float(when[:-1])) if when.lower().endswith("s") else (name, int(when), None)
    except ValueError:
        raise BadInput(
            f"{text!r} does not place a mark. Write kitchen=42s for seconds, or kitchen=1260 for a frame."
        ) from None


@app.command()
def locate(
    route_file: options.RouteFile,
    source: options.Source,
    fov: options.Fov = None,
    height: options.Height = None,
    pitch: options.Pitch = None,
    calibration: options.CalibrationFile = None,
    video: Annotated[
        Path | None, typer.Option(metavar="MP4", help="Also write the live and matched views side by side.")
    ] = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Place each frame of a second recording on a route. Nothing moves."""
    from retrail.cli.route_pictures import side_by_side
    from retrail.recordings.video_writer import write_video
    from retrail.route.locating import Locator
    from retrail.route.route import Route
    from retrail.route.teaching import READ_PX

    route, recording = Route.load(route_file), options.recording_with_flags(source, fps, topic)
    if video:
        require_free(video, force, inputs=[source, route_file])
    camera = options.camera_with_flags(recording.camera, fov, height, pitch, None, calibration)
    locator = Locator(route, camera)
    _tell_assumptions(route, camera.unknowns, locator.camera.fov_deg, locator.camera.height_m)
    counts, status = Counter[bool](), None
    with ExitStack() as stack:
        add = stack.enter_context(write_video(video, _rate_of(recording))) if video else None
        frames = options.progress(recording.frames(READ_PX), "Locating", recording.count)
        for frame, found in locator.locate_all(frames):
            counts[found.taught_frame is not None] += 1
            taught_frame = None if found.taught_frame is None else round(found.taught_frame)
            if as_json:
                heading_deg = None if found.heading is None else round(math.degrees(found.heading), 2)
                options.print_json(
                    {
                        "frame": frame.index,
                        "taught_frame": taught_frame,
                        "heading_deg": heading_deg,
                        "status": found.status.value,
                    }
                )
            elif found.status is not status:
                place = "" if found.progress is None else f" at taught frame {taught_frame}, {found.progress:.0%} along"
                options.show(f"Frame {frame.index}: {found.status}{place}")
            status = found.status
            if add:
                add(side_by_side(route, frame, found))
    options.tell_problems(recording)
    options.tell(f"Located {counts[True]} of {counts.total()} frames." + (f" Wrote {video}." if video else ""))


def _rate_of(recording: "Recording") -> float:
    from itertools import islice

    times = [frame.time_s for frame in islice(recording.frames(64), 20)]
    return min(max((len(times) - 1) / (times[-1] - times[0]), 1), 120) if times[-1] > times[0] else 10.0


def _tell_assumptions(route: "Route", unknown: list[str], fov_deg: float | None, height_m: float | None) -> None:
    from retrail.route.route import ASSUMED_FOV_DEG, ASSUMED_HEIGHT_M

    for whose, names, fov, height in (
        ("route's", route.camera.unknowns, ASSUMED_FOV_DEG, ASSUMED_HEIGHT_M),
        ("recording's", unknown, fov_deg, height_m),
    ):
        values = {"field of view": f"{fov:.0f} degrees", "height": f"{height:g} m"}
        if names:
            assumed = " and ".join(f"a {name} of {values[name]}" for name in names)
            options.tell(f"The {whose} camera is not fully known, so {assumed} is assumed.")
