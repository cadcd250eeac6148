"""`retrail bench`."""

import typer

app = typer.Typer(name="bench", help="Measure retrail against its targets and its peers.", no_args_is_help=True)
