"""One whole run from the command line, for any pilot: connecting, showing progress, logging and the exit code."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from retrail.cli import links, options
from retrail.core.errors import BadInput

if TYPE_CHECKING:
    from retrail.core.camera import Camera
    from retrail.core.pilot import Pilot
    from retrail.drive import Result, Robot, Tick
    from retrail.drive.run_log import RunLog

Timeout = Annotated[float | None, typer.Option("--timeout", metavar="S", help="Give up after this many seconds.")]
BlockedFor = Annotated[
    float | None, typer.Option("--blocked", metavar="S", help="Give up when blocked for this long.  [default: 60]")
]
LogFolder = Annotated[
    Path | None,
    typer.Option("--log", metavar="FOLDER", help="Keep the result, a log and photos in a new folder under this one."),
]
RecordTo = Annotated[Path | None, typer.Option("--record", metavar="MCAP", help="Also record the run to a new file.")]

EXIT_NOT_ARRIVED = 1


def run(
    job: str,
    robot: "Robot",
    make_pilot: "Callable[[Camera], Pilot]",
    *,
    timeout: float | None = None,
    blocked: float | None = None,
    log_folder: Path | None = None,
    record_to: Path | None = None,
    as_json: bool = False,
    endless: bool = False,
    on_tick: "Callable[[Tick], None] | None" = None,
) -> NoReturn:
    """Drive, tell the result and exit. An `endless` job has nowhere to arrive, so reaching `timeout` is success."""
    from retrail.core.files import require_free
    from retrail.drive import LinkError, Outcome, Result
    from retrail.drive.run_log import RunLog

    limits = {name: limit for name, limit in (("run_s", timeout), ("blocked_s", blocked)) if limit is not None}
    robot = replace(robot, guards=replace(robot.guards, **limits))  # type: ignore[arg-type]
    if record_to:
        require_free(record_to, overwrite=False)
    log = RunLog(log_folder, job) if log_folder else None
    result, warnings = Result(Outcome.ABORTED, "Interrupted."), list[str]()
    try:
        result = _drive(job, robot, make_pilot, log, record_to, on_tick, warnings)
    except LinkError as error:
        result = Result(Outcome.ABORTED, str(error))
    except KeyboardInterrupt:
        pass
    except Exception as error:
        result = Result(Outcome.ABORTED, str(error))
        raise
    finally:
        summary = {"job": job, **result.to_dict()}
        if log:
            log.finish(summary)
            warnings += [log.failure] * bool(log.failure)
            options.tell(f"Warning: {log.failure}" if log.failure else f"The log and photos are in {log.folder}.")
    if as_json:
        options.print_json({**summary, "folder": log and log.folder, "warnings": warnings})
    else:
        travel = f" after {result.duration_s:.1f} s and {result.distance_m:.1f} m" if result.frames else ""
        options.show(f"{result.outcome.value.capitalize()}{travel}. {result.reason}".strip())
    raise typer.Exit(0 if result.arrived or (endless and result.outcome is Outcome.TIMED_OUT) else EXIT_NOT_ARRIVED)


def _drive(
    job: str,
    robot: "Robot",
    make_pilot: "Callable[[Camera], Pilot]",
    log: "RunLog | None",
    record_to: Path | None,
    on_tick: "Callable[[Tick], None] | None",
    warnings: list[str],
) -> "Result":
    from retrail.drive import drive
    from retrail.drive.signals import interrupt, on_quit_signals
    from retrail.recordings.recorder import Recorder

    def keep(write: Callable[..., None], *what: object) -> None:
        """A full disk ends the recording, but must not strand the robot."""
        try:
            write(*what)
        except BadInput as error:
            if not warnings:
                warnings.append(str(error))
                options.tell(f"Warning: {error}")

    with on_quit_signals(interrupt), ExitStack() as stack:
        link = stack.enter_context(links.connect(robot, homing=job == "home"))
        camera = links.woken_camera(link, robot)
        pilot = make_pilot(camera)
        if recorder := Recorder(record_to, camera) if record_to else None:
            stack.callback(keep, recorder.close)
        display = stack.enter_context(Display())

        def on_step(tick: "Tick") -> None:
            display.show(tick)
            if on_tick:
                on_tick(tick)
            if log:
                log.add(tick)
            if recorder and tick.step:
                keep(recorder.add, tick.frame, tick.command, tick.takeover, tick.step.status.value)

        return drive(link, pilot, robot.vehicle, robot.guards, on_step=on_step, catch_signals=True)


class Display:
    """A live line on a terminal. Wherever standard error goes, it also gets each change of status and each mark."""

    MIN_GAP_S = 2.0  # a flickering status must not fill a nightly log

    def __init__(self) -> None:
        from rich import progress as bars

        self._bars = options.progress_bars()
        self._bars.columns = (bars.BarColumn(20), bars.TextColumn("{task.description}", markup=False))
        self._task = self._bars.add_task("", total=None)
        self._told, self._told_at = "", -math.inf

    def __enter__(self) -> "Display":
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def line(self, text: str, progress: float | None = None) -> None:
        total = None if progress is None else 1.0
        self._bars.update(self._task, description=options.printable(text), total=total, completed=progress)

    def show(self, tick: "Tick") -> None:
        if (step := tick.step) is None:
            return
        status, reason = ("halted", tick.halted) if tick.halted else (step.status.value, step.reason)
        timing = f"{tick.rate_hz:.0f} Hz, {tick.delay_s * 1000:.0f} ms"
        self.line(f"{status:9} {tick.command.vx:+.2f} m/s {tick.command.yaw_rate:+.2f} rad/s  {timing}", step.progress)
        if step.mark:
            options.tell(f"{tick.elapsed_s:6.1f} s  passed {step.mark}")
        if f"{status} {reason}" != self._told and tick.elapsed_s - self._told_at >= self.MIN_GAP_S:
            self._told, self._told_at = f"{status} {reason}", tick.elapsed_s
            options.tell(f"{tick.elapsed_s:6.1f} s  {status}{': ' * bool(reason)}{reason}")
