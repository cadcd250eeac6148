"""`retrail info`."""

import typer

from retrail.cli.options import Source, show

app = typer.Typer()


@app.command()
def info(source: Source) -> None:
    """Say what a recording holds."""
    from retrail.recordings import open_recording

    recording = open_recording(source)
    show(f"{recording.kind}, {recording.count} frames")
