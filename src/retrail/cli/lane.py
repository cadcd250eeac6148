"""`retrail lane train`, `predict` and `drive`."""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retrail.cli import links, options, runs
from retrail.core.errors import BadInput, require_extra
from retrail.core.files import require_free

if TYPE_CHECKING:
    from retrail.drive import Tick

app = typer.Typer(name="lane", help="Learn to keep a lane from a few minutes of driving.", no_args_is_help=True)

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `retrail lane train`.")]
_LOG_HELP = "A Donkey Car tub, a CSV log, a Udacity log, JetBot runs, or a bag with cmd_vel."


class Recipe(str, Enum):
    RECOVERING = "recovering"
    PAPER = "paper"


@app.command()
def train(
    sources: Annotated[list[Path], typer.Argument(metavar="LOG...", help=_LOG_HELP)],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="ONNX", help="The model to write. Its report goes beside it.")
    ],
    start_from: Annotated[
        Path | None, typer.Option("--from", metavar="MODEL", help="Go on from this model. Give its logs again too.")
    ] = None,
    recipe: Annotated[Recipe, typer.Option(help="`paper` is plain cloning, as a baseline.")] = Recipe.RECOVERING,
    grey: Annotated[bool, typer.Option("--grey", help="With the paper's recipe, leave out colour.")] = False,
    steps: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Updates.  [default: by the logs' length]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Another seed gives another model.")] = 0,
    fov: options.Fov = None,
    height: options.Height = None,
    pitch: options.Pitch = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    column: options.Column = None,
    turn_unit: options.TurnUnit = None,
    turn_positive: options.TurnPositive = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Clone the driver of some logs. The camera's geometry is worked out from the pictures unless it is given."""
    report = output.with_name(f"{output.stem}.report.png")
    if output.suffix.lower() != ".onnx":
        raise BadInput(f"A model's name ends in .onnx, but {output} does not. Choose another.")
    for path in (output, report):
        require_free(path, force)
    logs = [options.recording_with_flags(path, fps, topic, column, turn_unit, turn_positive) for path in sources]
    camera = options.camera_with_flags(logs[0].camera, fov, height, pitch)
    require_extra("train", "torch", "onnx", "safetensors")
    from retrail.train.lane.training import Settings, train_lane
    from retrail.train.lane.verdict import findings

    def tell_what_was_read() -> None:
        for log in logs:
            sign = f" Its sign: {log.details['sign']}." if "sign" in log.details else ""
            options.tell(f"{log.path}: {log.kind}, {log.count} frames, turns in {log.turn_unit}.{sign}")
            options.tell_problems(log)
            if log.times_guessed:
                options.tell(f"Its frames are taken to be {log.options.fps:g} a second. If they are not, give --fps.")

    settings = Settings(recipe is Recipe.PAPER, grey, camera, start_from, steps, seed)
    about = train_lane(logs, output, settings, report, options.progress, tell_what_was_read)
    if as_json:
        problems = [problem for log in logs for problem in log.problems]
        options.print_json({**about, "model": output, "report": report, "problems": problems})
    else:
        options.show("\n".join([*findings(about), f"Wrote {output} and {report}."]))


@app.command()
def predict(
    model_file: ModelFile,
    source: options.Source,
    fps: options.Fps = None,
    topic: options.Topic = None,
    column: options.Column = None,
    turn_unit: options.TurnUnit = None,
    turn_positive: options.TurnPositive = None,
    as_json: options.Json = False,
) -> None:
    """Run a model over a log or a video, and compare it with the driver. Left is positive, in the log's unit."""
    import numpy as np

    from retrail.lane.model import LaneModel
    from retrail.lane.replay import replay

    model = LaneModel(model_file)
    log = options.recording_with_flags(source, fps, topic, column, turn_unit, turn_positive)
    lines, taught = [], []
    for line in options.progress(replay(model, log), "Predicting", log.count):
        if as_json:
            options.print_json(line._asdict())
        else:
            driver = "" if line.driver is None else f"  driver {line.driver:+.3f}"
            options.show(f"{line.frame:6}  {line.status:7}  speed {line.speed:.2f}  turn {line.turn:+.3f}{driver}")
        lines.append(line.status)
        taught += [] if line.driver is None else [(line.turn, line.driver)]
    options.tell_problems(log)
    options.tell(f"{len(lines)} frames, lost in {sum(status == 'lost' for status in lines)}.")
    if taught:
        turns, driver_turns = np.transpose(taught)
        error = np.sqrt(np.mean((turns - driver_turns) ** 2))
        options.tell(f"The turn is off by {error:.3f} ({model.unit}); the best constant by {driver_turns.std():.3f}.")


@app.command()
def drive(
    model_file: ModelFile,
    link: links.LinkUrl = None,
    robot_file: links.RobotFile = None,
    speed: Annotated[
        float | None, typer.Option(metavar="M/S", help="A constant speed.  [default: as taught, up to the robot's top]")
    ] = None,
    delay: Annotated[
        float, typer.Option(metavar="S", min=0, max=1, help="The motors' own delay, on top of the measured one.")
    ] = 0.0,
    timeout: Annotated[
        float | None, typer.Option(metavar="S", help="Stop after this long.  [default: never; 60 on sim:]")
    ] = None,
    log: runs.LogFolder = None,
    record_to: runs.RecordTo = None,
    as_json: options.Json = False,
) -> None:
    """Keep the lane until Ctrl-C. The robot stops while the view is unfamiliar, but not for obstacles."""
    from retrail.lane.pilot import LanePilot

    robot = links.robot_from(link, robot_file)
    if speed is not None and robot_file is None:  # only a robot file knows a top speed better than the user does
        robot = links.robot_from(link, None, speed=max(robot.vehicle.max_speed, speed))
    if speed is not None and speed > robot.vehicle.max_speed:
        options.tell(f"Warning: {robot_file} limits the speed to {robot.vehicle.max_speed:g} m/s.")
    pilot = LanePilot(model_file, robot.vehicle, speed, delay)

    def keep_up(tick: "Tick") -> None:
        pilot.delay_s += 0.1 * (delay + tick.delay_s - pilot.delay_s)

    runs.run(
        "lane",
        robot,
        lambda _: pilot,
        timeout=60.0 if timeout is None and robot.scheme == "sim" else timeout,
        log_folder=log,
        record_to=record_to,
        as_json=as_json,
        endless=True,
        on_tick=keep_up,
    )
