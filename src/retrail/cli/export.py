"""`retrail export`."""

from pathlib import Path
from typing import Annotated

import typer

from retrail.cli import options

app = typer.Typer()


@app.command()
def export(
    source: options.Source,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="A new folder to write.")],
    fps: options.Fps = None,
    topic: options.Topic = None,
    column: options.Column = None,
    turn_unit: options.TurnUnit = None,
    turn_positive: options.TurnPositive = None,
    as_json: options.Json = False,
) -> None:
    """Write a recording as JPEG pictures and a CSV table."""
    from retrail.recordings.export import TABLE, export

    recording = options.recording_with_flags(source, fps, topic, column, turn_unit, turn_positive)
    frames = export(recording, output, lambda items: options.progress(items, "Exporting", recording.count))
    options.tell_problems(recording)
    if as_json:
        options.print_json({"folder": output, "frames": frames, "problems": recording.problems})
    else:
        options.show(f"Wrote {frames} pictures and {TABLE} to {output}.")
