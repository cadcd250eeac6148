"""Filling a dataclass of settings from a TOML table or a URL's options."""

import dataclasses
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, get_args, get_type_hints

from retrail.core.errors import BadInput

Settings = TypeVar("Settings")
_WANTED = {bool: "true or false", int: "a whole number", float: "a number such as 0.5", str: "text in quotes"}


def settings_from(kind: type[Settings], given: Mapping[str, Any], where: str) -> Settings:
    """Refuses an unknown name, since a misspelt limit would otherwise be silently dropped."""
    hints = get_type_hints(kind)
    require_known(given, [field.name for field in dataclasses.fields(kind)], where)  # type: ignore[arg-type]
    values = {name: _convert(value, hints[name], f"{name} in {where}") for name, value in given.items()}
    try:
        return kind(**values)
    except BadInput as error:
        raise BadInput(f"In {where}: {error}") from error


def require_known(names: Iterable[str], known: list[str], where: str) -> None:
    for name in names:
        if name not in known:
            guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, 1))
            raise BadInput(f"There is no setting {name!r} in {where}.{guess} It takes: {', '.join(known) or 'none'}.")


def _convert(value: Any, hint: Any, what: str) -> Any:
    kind = (get_args(hint) or [hint])[0]  # of `kind | None`
    if type(value) is kind or (kind is float and type(value) is int and abs(value) < 2**63):
        return kind(value)
    if isinstance(value, str):
        try:
            return {"true": True, "false": False}[value.lower()] if kind is bool else kind(value)
        except (KeyError, ValueError):
            pass
    raise BadInput(f"{what} is {value!r}. Give {_WANTED[kind]}.")
