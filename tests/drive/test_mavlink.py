import json
import socket
import time
from dataclasses import replace

import pytest
from drive.rigs import Rig, Steady, drone_rig, eventually, filming
from pymavlink.dialects.v20 import common as mav

from retrail import BadInput, Command, Vehicle
from retrail.bench.link_network import private_link
from retrail.core.pilot import STOP
from retrail.drive import Guards, LinkError, Outcome, Robot, drive
from retrail.drive.links.autopilot import Autopilot
from retrail.drive.links.opening import open_link
from retrail.sim.serve_mavlink import COPTER, PX4, ROVER

AHEAD = Command(0.3)


def test_mavsdk_reads_the_setpoint_as_forward_right_down_in_the_body_frame():
    mavsdk = pytest.importorskip("mavsdk")
    from mavsdk.plugins.mavlink_direct import MavlinkDirect, MavlinkMessage

    rig, setpoints = Rig(), []
    configuration = mavsdk.Configuration.create_manual(7, 1, False)
    with private_link("mavlink") as url, filming(rig) as camera, mavsdk.Mavsdk(configuration) as sdk:
        rig.url = f"{url.replace('udpin', 'udpout')}?camera={camera}"
        sdk.add_any_connection(url.removeprefix("mavlink:").replace("udpin:", "udpin://"))
        with rig.link() as link:
            direct = MavlinkDirect(eventually(sdk.get_systems)[0])
            direct.subscribe_message("SET_POSITION_TARGET_LOCAL_NED", lambda heard, _: setpoints.append(heard))

            def tell(name, **fields):
                direct.send_message(MavlinkMessage(name, 7, 1, 0, 0, json.dumps(fields)))

            def fly():
                tell("HEARTBEAT", type=2, autopilot=12, base_mode=129, custom_mode=6 << 16, system_status=4)
                tell("LOCAL_POSITION_NED", x=3.0, y=4.0, z=-2.0)  # north, east, down
                tell("ATTITUDE", yaw=1.0)  # towards the east
                link.send(Command(0.5, 0.25, 0.125, 0.75))
                time.sleep(0.05)

            eventually(lambda: any(json.loads(heard.fields_json)["vx"] for heard in setpoints), fly)
            frame = eventually(lambda: (seen := link.observe(1)) and seen.odometry and seen, fly)
    fields = next(fields for heard in setpoints if (fields := json.loads(heard.fields_json))["vx"])
    assert [fields[name] for name in ("vx", "vy", "vz", "yaw_rate")] == [0.5, -0.25, -0.125, -0.75]
    assert [fields[name] for name in ("coordinate_frame", "type_mask", "target_system")] == [8, 1479, 7]
    assert (frame.odometry, frame.altitude_m) == ((3, -4, -1), 2)


@pytest.mark.parametrize("firmware", [PX4, COPTER, ROVER], ids=["px4", "copter", "rover"])
def test_the_mode_is_requested_once_and_never_taken_back(firmware):
    with drone_rig(firmware) as rig:
        rig.autopilot.hands_over = False
        with rig.link("request_mode=true") as link:

            def take_back():
                if any(command.vx for command in rig.commands):
                    rig.autopilot.say("Pilot took over")
                    rig.autopilot.select(firmware.manual_mode)

            result = drive(link, Steady(take_back), Vehicle(), Guards(run_s=20))
            assert result.outcome is Outcome.ABORTED and "Pilot took over" in result.reason
            assert drive(link, Steady(), Vehicle(), Guards(blocked_s=0.3)).outcome is Outcome.BLOCKED
        assert rig.autopilot.orders == [mav.MAV_CMD_DO_SET_MODE]


def test_a_closed_tcp_connection_is_named_and_prints_nothing(capsys):
    with socket.create_server(("127.0.0.1", 0)) as server, filming(Rig()) as camera:
        url = f"mavlink:tcp:127.0.0.1:{server.getsockname()[1]}?camera={camera}"
        with open_link(Robot().at(url)) as link, server.accept()[0] as far_end:
            far_end.shutdown(socket.SHUT_WR)
            with pytest.raises(LinkError, match="closed at the other end"):
                eventually(lambda: not link.veto(AHEAD), timeout_s=5)
    assert capsys.readouterr().out == ""


def test_by_default_no_order_is_given_and_a_grounded_copter_gets_no_setpoints():
    with drone_rig(COPTER) as rig:
        rig.autopilot.airborne, rig.autopilot.mode = False, COPTER.commanded_mode
        with rig.link() as link:
            eventually(lambda: "Take off first" in link.veto(AHEAD))
            assert drive(link, Steady(), Vehicle(), Guards(blocked_s=0.3)).outcome is Outcome.BLOCKED
            rig.autopilot.armed = False
            eventually(lambda: "never arms" in link.veto(AHEAD))
        assert not rig.autopilot.setpoints and not rig.autopilot.orders


def test_a_drone_hovers_when_commands_cease_and_a_run_ends_if_it_sinks():
    with drone_rig(COPTER) as rig, rig.link() as link:
        rig.hears(link, AHEAD)
        eventually(lambda: rig.commands[-3:] == [STOP] * 3)

        def sink():
            rig.autopilot.altitude_m -= 0.2

        assert "sunk" in drive(link, Steady(sink), Vehicle(), Guards(run_s=20)).reason


def heartbeat(system, component, firmware, mode):
    codec = mav.MAVLink(None, system, component)
    message = mav.MAVLink_heartbeat_message(firmware.frame_type, firmware.autopilot, 129, mode, 4, 3)
    return codec.decode(bytearray(message.pack(codec)))


def test_only_the_autopilots_own_heartbeat_counts():
    autopilot = Autopilot("udpin:here", None)
    autopilot.hear(heartbeat(1, mav.MAV_COMP_ID_GIMBAL, ROVER, ROVER.commanded_mode))
    assert "No PX4 or ArduPilot" in autopilot.objection()
    autopilot.hear(heartbeat(1, 1, ROVER, ROVER.manual_mode))
    autopilot.hear(heartbeat(1, mav.MAV_COMP_ID_GIMBAL, ROVER, ROVER.commanded_mode))
    assert "select Guided" in autopilot.objection()
    autopilot.hear(heartbeat(1, 1, ROVER, ROVER.commanded_mode))
    assert not autopilot.objection()
    autopilot.hear(heartbeat(2, 1, ROVER, ROVER.commanded_mode))
    assert "both heard" in autopilot.objection() and not autopilot.takes_setpoints


def test_an_aeroplane_is_refused():
    autopilot = Autopilot("udpin:here", None)
    autopilot.hear(heartbeat(1, 1, replace(COPTER, frame_type=mav.MAV_TYPE_FIXED_WING), COPTER.commanded_mode))
    assert "cannot be trusted to stop" in autopilot.objection() and not autopilot.takes_setpoints


@pytest.mark.parametrize(
    ("url", "cause"), [("mavlink:flight.tlog?camera=0", "not a MAVLink address"), ("mavlink:udpin:", "no pictures")]
)
def test_bad_addresses_are_explained(url, cause):
    with pytest.raises(BadInput, match=cause):
        open_link(Robot().at(url))
