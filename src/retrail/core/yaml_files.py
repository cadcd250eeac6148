"""Reading the small YAML files that ROS's tools write."""

from pathlib import Path
from typing import Any

import yaml

MAX_YAML_BYTES, MAX_ALIASES, MAX_DEPTH = 100_000, 10, 20
# What `read_yaml`, and then taking numbers out of its settings, may raise.
YAML_FAULTS = (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, OverflowError)


def read_yaml(path: Path) -> dict[Any, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_YAML_BYTES + 1)
    if len(data) > MAX_YAML_BYTES:
        raise ValueError(f"it is larger than {MAX_YAML_BYTES} bytes")
    depth = aliases = 0
    for event in yaml.parse(data):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)  # each may double the size
        if aliases > MAX_ALIASES or depth > MAX_DEPTH:
            raise ValueError(f"it has over {MAX_ALIASES} aliases or {MAX_DEPTH} levels")
    if not isinstance(fields := yaml.safe_load(data), dict):
        raise ValueError("it holds no settings")
    return fields


def number_in(key: str, value: Any) -> float:
    """PyYAML leaves 5e-2 as text, where ROS reads a number."""
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{key} is {value!r:.40}, not a number such as 0.05") from None


def cause_of(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1} is not YAML ({error.problem})"
    if isinstance(error, KeyError):
        return f"it has no {error}"
    return str(getattr(error, "strerror", None) or error).rstrip(". ")
