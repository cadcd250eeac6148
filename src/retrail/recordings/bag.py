"""ROS 1 and ROS 2 bags, retrail's own recordings among them, with their calibration, odometry and commands."""

import json
import math
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator
from dataclasses import astuple
from pathlib import Path

import numpy as np

from retrail.core.camera import Camera
from retrail.core.errors import BadInput
from retrail.core.frame import Frame
from retrail.recordings import bag_parts, recorder, timeline
from retrail.recordings import ros_messages as ros
from retrail.recordings.bag_topics import PICTURE_TYPES, Topic, Topics, decode
from retrail.recordings.picture_files import UNREADABLE, files_in, fitted
from retrail.recordings.recording import ReadOptions, Recording, Sample, TurnUnit, require_few_enough

_PART_SUFFIXES = {".bag", ".active", ".mcap", ".db3", ".zstd"}
_ODOMETRY_JUMP_M, _FASTEST_M_S = 0.5, 30.0
_STRETCH_GAP_S = 0.5
_PART_GAP_S = 3.0
_SETTING_OFF_S = 1.0  # a recording begins a moment before its driver does


class Bag(Recording):
    """One pass, on opening, gathers every message's time and the small messages. Pictures are read as they are needed.

    A bag with no usable camera opens with a `count` of 0, so that `retrail info` can say what it does hold.
    """

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.is_dir():
            parts = files_in(path, _PART_SUFFIXES)
            return bool(parts) and ((path / "metadata.yaml").exists() or not files_in(path))
        return path.is_file() and (
            path.suffix.lower() in _PART_SUFFIXES or path.name == "metadata.yaml" or bool(bag_parts.storage_of(path))
        )

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._parts = self._find_parts(path.parent if path.name == "metadata.yaml" else path)
        found = self._gather_topics()
        topics = Topics(found, options.topics)
        self.kind = next(filter(None, map(bag_parts.storage_of, self._parts)))
        self.details = {
            "topics": {name: {"type": t.type_name, "messages": len(t.received_s)} for name, t in found.items()}
        }
        self._refusal = ""
        try:
            self._pictures = topics.camera()
        except BadInput as error:
            self.count, self._refusal = 0, str(error)
            self.note(self._refusal)
            return
        self.count = len(self._pictures.received_s)
        self.details["camera_topic"] = self._pictures.name
        if topics.cameras_passed_over(self._pictures):
            self.note(f"The bag has grey cameras too; {self._pictures.name} was read. Choose another with --topic.")
        self.camera = self._own_camera(topics) or self._calibrated_camera(topics)
        self._set_times_and_poses(topics.odometry())
        self._set_commands(topics)

    def _find_parts(self, path: Path) -> list[Path]:
        parts = files_in(path, _PART_SUFFIXES) if path.is_dir() else [path]
        parts = [part for part in parts if part.suffix != ".zstd" or part.with_suffix("") not in parts]
        if path.is_dir() and not (path / "metadata.yaml").exists() and any(".bag" not in p.suffixes for p in parts):
            self.note("The bag has no metadata.yaml, as after a crash, so its parts were read directly.")
        scratch = Path(tempfile.mkdtemp(prefix="retrail-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        return [bag_parts.unpacked(part, scratch) for part in parts]

    def _messages(self, topics: Collection[str] | None = None) -> Iterator[bag_parts.Message]:
        for part in self._parts:
            yield from self._messages_of(part, topics)

    def _messages_of(self, part: Path, topics: Collection[str] | None = None) -> Iterator[bag_parts.Message]:
        try:
            yield from bag_parts.read_part(part, topics)
        except bag_parts.DamagedPart:
            self.note("Files that are unfinished or damaged, and were read as far as they go", part.name)

    def _gather_topics(self) -> dict[str, Topic]:
        """Refuses a folder of separate drives, which would otherwise be taught as one."""
        found: dict[str, Topic] = {}
        listed, end_ns = self.path.name == "metadata.yaml" or (self.path / "metadata.yaml").exists(), None
        for part in self._parts:
            for place, message in enumerate(self._messages_of(part)):
                if place == 0 and not listed and end_ns and not -1 < (message.time_ns - end_ns) / 1e9 < _PART_GAP_S:
                    raise BadInput(
                        f"{self.path} holds several drives: {part.name} does not begin where the file before it ends. "
                        "Give one file."
                    )
                if message.topic not in found:
                    found[message.topic] = Topic(message.topic, message.type_name)
                found[message.topic].add(message)
                if message.type_name in PICTURE_TYPES and recorder.ABOUT_TOPIC not in found:  # ours always open
                    require_few_enough(self.path, len(found[message.topic].received_s))
                end_ns = message.time_ns
        if not found:
            raise BadInput(f"{self.path} holds no message: it is empty, cut short or damaged. Copy or record it again.")
        return found

    def _own_camera(self, topics: Topics) -> Camera | None:
        if (about := topics.all.get(recorder.ABOUT_TOPIC)) is None:
            return None
        try:
            fields = json.loads(about.first.data)
            if fields["format_version"] <= recorder.FORMAT_VERSION:
                return Camera.from_dict(fields["camera"])
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise BadInput(f"{self.path} is damaged: its camera's description is unreadable. Copy it again.") from error
        raise BadInput(
            f"{self.path} has recording format {fields['format_version']}, newer than ours. Upgrade retrail."
        )

    def _calibrated_camera(self, topics: Topics) -> Camera:
        if (info := topics.camera_info(self._pictures)) is None or self._pictures.picture_shape is None:
            return Camera()
        height, width = self._pictures.picture_shape
        try:
            camera = Camera(calibration=ros.calibration_of(info.first, rectified="_rect" in self._pictures.name))
            if camera.calibration is None:
                self.note(f"{info.name} says that the camera is not calibrated.")
            else:
                camera.lens(width, height)
        except BadInput as error:
            self.note(f"The calibration on {info.name} was left out. {error}")
            return Camera()
        return camera

    def _set_times_and_poses(self, odometry: Topic | None) -> None:
        stamps_s, received_s = np.array(self._pictures.stamps_s), np.array(self._pictures.received_s)
        stamped = timeline.stamps_agree(stamps_s, received_s)
        if not stamped:
            self.note("The pictures' stamps are zero, stuck or on another clock, so their record times were used.")
        self._times_s = timeline.increasing(stamps_s if stamped else received_s)
        self._poses = np.full((len(stamps_s), 3), np.nan)
        if odometry is None:
            return
        self.details["odometry_topic"] = odometry.name
        pose_stamps_s, pose_received_s = np.array(odometry.stamps_s), np.array(odometry.received_s)
        poses = np.array(odometry.values)
        if stamped and timeline.stamps_agree(pose_stamps_s, pose_received_s):
            self._poses = timeline.poses_at(stamps_s, pose_stamps_s, poses)
        else:
            self._poses = timeline.poses_at(stamps_s if stamped else received_s, pose_received_s, poses)
        for index in np.flatnonzero(np.isnan(self._poses[:, 0])):
            self.note(f"Frames with no odometry near them on {odometry.name}", f"frame {index}")
        moves_m = np.hypot(*np.diff(poses[:, :2], axis=0).T)
        for step in np.flatnonzero(moves_m > _ODOMETRY_JUMP_M + _FASTEST_M_S * np.abs(np.diff(pose_received_s))):
            self.note("Jumps in the odometry, as after a reset", f"at {pose_received_s[step] - received_s[0]:.1f} s")

    def _set_commands(self, topics: Topics) -> None:
        if (commands := topics.commands()) is None:
            return
        self.turn_unit, self.details["command_topic"] = TurnUnit.RAD_PER_S, commands.name
        received_s = np.array(self._pictures.received_s)
        held = commands.name != recorder.COMMAND_TOPIC  # ours are written with the very frame they answered
        self._commands, self._answers = (
            commands.values,
            timeline.answers_to(received_s, np.array(commands.received_s), held),
        )
        flags = topics.all.get(recorder.TAKEOVER_TOPIC, Topic("", ""))
        taken_s = {time_s for time_s, flag in zip(flags.received_s, flags.values, strict=True) if flag}
        self._takeovers = [time_s in taken_s for time_s in self._pictures.received_s]

    def _frames(self, longest_px: int | None) -> Iterator[Frame]:
        if self._refusal:
            raise BadInput(f"{self.path}: {self._refusal}")
        # A bag that is still being recorded has grown since it was opened.
        for index, message in zip(range(len(self._times_s)), self._messages([self._pictures.name]), strict=False):
            try:
                image = fitted(ros.picture_of(decode(message)), longest_px)
            except BadInput:
                image = None
            if image is None:
                self.note(UNREADABLE, f"frame {index}")
                continue
            x, y, yaw = self._poses[index].tolist()
            yield Frame(image, float(self._times_s[index]), None if math.isnan(x) else (x, y, yaw), index=index)

    def _samples(self, longest_px: int | None) -> Iterator[Sample]:
        steps_s = np.diff(self._times_s)
        longest_step_s = max(_STRETCH_GAP_S, 3 * float(np.median(steps_s))) if len(steps_s) else 0
        stretch, previous = -1, None
        for frame in self.frames(longest_px):
            index = frame.index or 0
            command = self._commands[self._answers[index]]
            if self._answers[index] < 0 or not all(map(math.isfinite, astuple(command))):
                if previous is not None or frame.time_s - self._times_s[0] > _SETTING_OFF_S:
                    self.note("Frames that no command answered, and so are not samples", f"frame {index}")
                continue
            if previous != index - 1 or steps_s[index - 1] > longest_step_s:
                stretch += 1
            previous = index
            yield Sample(frame, command, stretch, self._takeovers[index])
