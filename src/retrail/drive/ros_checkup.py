"""The part of a check-up that looks at a ROS network."""

import time
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from retrail.drive.checkup import Checkup
from retrail.drive.links.ros_link import RosLink, open_bus
from retrail.drive.links.ros_topics import LASER_SCAN, RosOptions, suggested_topics
from retrail.drive.robot import Robot
from retrail.drive.settings import settings_from


def link_with_found_topics(robot: Robot) -> RosLink:
    """A run sends only to a topic that is named or is the default. A check-up may guess, since it shows its guess."""
    options = settings_from(RosOptions, robot.options, f"the options of {robot.scheme}:")
    bus = open_bus(robot.scheme, robot.address, options)
    with ExitStack() as on_failure:
        on_failure.callback(bus.close)
        time.sleep(bus.discovery_s)
        found: dict[str, Any] = suggested_topics(bus.graph(), options)
        link = RosLink(bus, replace(options, **found), robot.vehicle)
        on_failure.pop_all()
    return link


def examine_topics(checkup: Checkup, link: RosLink, robot: Robot) -> Robot:
    """Return `robot` with its topics named, so that a second camera cannot confuse it later."""
    graph, options = link.bus.graph(), link.options
    checkup.figures.update(image_topic=link.image_topic, command_topic=link.command_topic)
    checkup.note("ok", f"Pictures come from {link.image_topic}, on {link.bus.description}.")
    if link.command_type:
        checkup.note("ok", f"The base reads {link.command_type.rpartition('/')[2]} on {link.command_topic}.")
    if link.command_topic in graph.written:
        checkup.note("warning", f"Another node also writes {link.command_topic}. Let twist_mux choose between them.")
    if options.stop and options.absolute(options.stop) not in graph.written:
        checkup.note("warning", f"Nothing writes the stop topic {options.absolute(options.stop)} at present.")
    if not options.scan and (scans := options.among(graph.written, {LASER_SCAN})):
        checkup.note("ok", f'To let the laser stop the robot, set scan = "{scans[0]}" and its scan_yaw_deg.')
    found = {"image": link.image_topic, "odometry": options.odometry, "command": link.command_topic}
    return replace(robot, options={**robot.options, **found})
