"""The `retrail` command.

Each module in COMMAND_MODULES has an `app = typer.Typer()`; one with a name is a group of subcommands. All are imported
for `--help`, so they import NumPy and the rest of retrail only inside their commands.
"""

import os
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from retrail.core.errors import RetrailError

# In the order of `retrail --help`.
COMMAND_MODULES: list[str] = [
    "demo",
    "route",
    "drive",
    "lane",
    "fly",
    "check",
    "cockpit",
    "sim",
    "info",
    "export",
    "train",
    "bench",
]
EXIT_BAD_INPUT = 2


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_root)
    for name in COMMAND_MODULES:
        app.add_typer(import_module(f"retrail.cli.{name}").app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"retrail {version('retrail')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Show a camera robot the way once. It drives it again, and finds its way back.

    Exit codes: 0 done or arrived, 1 did not arrive, 2 bad input.
    """


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit with its code."""
    from retrail.cli.options import tell

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and its idle threads spin
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            build_app()(arguments, prog_name="retrail")
    except RetrailError as error:
        tell(f"Error: {error}")
        sys.exit(EXIT_BAD_INPUT)
