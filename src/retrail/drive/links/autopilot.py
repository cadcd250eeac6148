"""What a MAVLink autopilot has said of itself, and whether that lets us move it."""

import math
import time
from typing import Any

from pymavlink.dialects.v20 import common as mav

PX4_OFFBOARD, COPTER_GUIDED, ROVER_GUIDED = 6, 4, 15
SILENT_S = 3.0
_ROVERS = {mav.MAV_TYPE_GROUND_ROVER, mav.MAV_TYPE_SURFACE_BOAT}
_COPTERS = {
    mav.MAV_TYPE_QUADROTOR,
    mav.MAV_TYPE_HEXAROTOR,
    mav.MAV_TYPE_OCTOROTOR,
    mav.MAV_TYPE_TRICOPTER,
    mav.MAV_TYPE_DECAROTOR,
    mav.MAV_TYPE_DODECAROTOR,
    mav.MAV_TYPE_COAXIAL,
    mav.MAV_TYPE_HELICOPTER,
}


class Autopilot:
    def __init__(self, address: str, system: int | None) -> None:
        self._address, self._named = address, system is not None
        self.system, self.component = system or 0, 0
        self.is_px4 = self.is_rover = self._supported = False
        self.mode_was_switched = False
        self._mode: int | None = None
        self._other_system = 0
        self._heard: dict[str, tuple[Any, float]] = {}

    def hear(self, message: Any) -> None:
        name, source = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
        # Gimbals, cameras and ground stations have heartbeats too.
        if name == "HEARTBEAT" and message.autopilot in (mav.MAV_AUTOPILOT_PX4, mav.MAV_AUTOPILOT_ARDUPILOTMEGA):
            if not self.component and self.system in (0, source[0]) and source[1] == mav.MAV_COMP_ID_AUTOPILOT1:
                self.is_px4, self.is_rover = message.autopilot == mav.MAV_AUTOPILOT_PX4, message.type in _ROVERS
                self._supported = message.type in _COPTERS or (self.is_rover and not self.is_px4)
                self.system, self.component = source
            elif self.component and source[0] != self.system and not self._named:
                self._other_system = source[0]
        if self.component and source == (self.system, self.component):
            self._heard[name] = message, time.monotonic()
            if name == "HEARTBEAT":
                mode = message.custom_mode >> 16 & 0xFF if self.is_px4 else message.custom_mode
                self.mode_was_switched |= self._mode not in (None, mode)
                self._mode = mode

    def last(self, name: str, within_s: float) -> Any:
        message, heard_at = self._heard.get(name, (None, 0.0))
        return message if time.monotonic() - heard_at <= within_s else None

    @property
    def our_mode(self) -> int:
        return PX4_OFFBOARD if self.is_px4 else ROVER_GUIDED if self.is_rover else COPTER_GUIDED

    @property
    def mode_name(self) -> str:
        return "Offboard" if self.is_px4 else "Guided"

    @property
    def in_our_mode(self) -> bool:
        return self._mode == self.our_mode

    @property
    def ready(self) -> bool:
        """Whether only the mode may be wanting."""
        return not self._why_not_ready()

    @property
    def takes_setpoints(self) -> bool:
        """PX4 needs them before it enters Offboard. To ArduPilot, even a zero would cancel a guided take-off."""
        taking_off = not self.is_px4 and not self.is_rover and not self._airborne(math.inf)
        return self._supported and not self._other_system and not taking_off

    def objection(self) -> str:
        """Why the vehicle is not ours to move, or ""."""
        waiting = "" if self.in_our_mode else f"Waiting for the vehicle's pilot to select {self.mode_name} mode."
        reason = self._why_not_ready() or waiting
        return reason and f"{reason} {self.words()}".strip()

    def words(self) -> str:
        said = self.last("STATUSTEXT", 30)
        return f"The autopilot said: {said.text}" if said else ""

    def pose(self) -> tuple[float, float, float] | None:
        """Odometry with x to the north and y to the west."""
        position, attitude = self.last("LOCAL_POSITION_NED", 0.3), self.last("ATTITUDE", 0.3)
        return (position.x, -position.y, -attitude.yaw) if position and attitude else None

    def altitude_m(self) -> float | None:
        """Above the origin of the autopilot's estimate, which is usually where it started."""
        position = self.last("LOCAL_POSITION_NED", 0.3)
        return -position.z if position and not self.is_rover else None

    def tilt(self) -> tuple[float, float] | None:
        """Pitch and roll as a Frame has them. MAVLink's pitch is positive with the nose up."""
        attitude = self.last("ATTITUDE", 0.3)
        return (-attitude.pitch, attitude.roll) if attitude else None

    def _airborne(self, heard_within_s: float) -> bool:
        state = self.last("EXTENDED_SYS_STATE", heard_within_s)
        return bool(state and state.landed_state == mav.MAV_LANDED_STATE_IN_AIR)

    def fault(self) -> str:
        """What arming, taking off and selecting the mode would not mend."""
        if not self.last("HEARTBEAT", SILENT_S):
            return f"No PX4 or ArduPilot autopilot is heard on {self._address}. Check the address and the baud rate."
        if self._other_system:
            return f"Vehicles {self.system} and {self._other_system} are both heard. Name one with the option `system`."
        if not self._supported:
            return "This vehicle is not a multicopter or an ArduPilot rover, so it cannot be trusted to stop."
        return ""

    def _why_not_ready(self) -> str:
        if fault := self.fault():
            return fault
        if not self._heard["HEARTBEAT"][0].base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED:
            return "The vehicle is not armed, and retrail never arms it."
        if not self.is_rover and not self._airborne(SILENT_S):
            return "The drone does not say that it is in the air. Take off first."
        return ""
