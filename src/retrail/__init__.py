"""Navigation with one ordinary camera and a small CPU.

Axes follow REP 103: x forward, y left, z up, and a positive turn is to the left. Units are metres, seconds and radians
unless a name ends in `_deg`.
"""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `retrail --help` and a robot's start-up pay only for what they touch.
_HOMES = {
    "BadInput": "core.errors",
    "RetrailError": "core.errors",
    "Calibration": "core.camera",
    "Camera": "core.camera",
    "Frame": "core.frame",
    "Command": "core.pilot",
    "Status": "core.pilot",
    "Step": "core.pilot",
    "Vehicle": "core.pilot",
    "open_recording": "recordings",
    "FlightPilot": "flight.pilot",
    "Limits": "flight.limits",
    "Waypoints": "flight.intent",
    "LanePilot": "lane.pilot",
    "Locator": "route.locating",
    "Route": "route.route",
    "RoutePilot": "route.pilot",
    "teach": "route.teaching",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'retrail' has no attribute {name!r}")
    return getattr(import_module(f"retrail.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
