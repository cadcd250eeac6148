"""Errors that a user can mend. Each message gives the cause and then the mend."""

import shlex
import sys
from importlib.util import find_spec
from numbers import Real


class RetrailError(Exception):
    """Base of every error that the command line prints without a traceback."""


class BadInput(RetrailError, ValueError):
    """A file, frame or setting that cannot be used."""


class MissingExtra(RetrailError, ImportError):
    """An optional part of retrail is not installed."""


def install_command(extra: str) -> str:
    """This Python's pip finds retrail installed, from whatever source, and fetches only what the extra adds."""
    return f'{shlex.quote(sys.executable)} -m pip install "retrail[{extra}]"'


def require_extra(extra: str, *modules: str) -> None:
    """Answer a missing optional dependency with the command that installs it."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtra(f"This needs {', '.join(missing)}. Run: {install_command(extra)}")


def require_within(name: str, value: object, low: float, high: float, mend: str) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    if not isinstance(value, Real) or not low <= value <= high:  # type: ignore[operator]
        raise BadInput(f"{name} is {value}, but must be a number from {low:g} to {high:g}. {mend}")
