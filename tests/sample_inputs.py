"""A small good input for each reader, and how the product uses it. The fuzzer and the limits' tests damage them."""

import json
import lzma
import math
import shutil
from collections.abc import Callable
from dataclasses import astuple
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
import yaml
from bags import drive, write_bag
from footage import encode_video, numbered
from mcap.writer import CompressionType, Writer
from PIL import Image

from retrail import Calibration, Camera, Frame, LanePilot, Route, RoutePilot, Vehicle, open_recording
from retrail.drive import Robot
from retrail.recordings import ros_messages as ros
from retrail.recordings.summary import summarise
from retrail.route.locating import Locator
from retrail.sim.worlds import describe_world, open_world

TESTS = Path(__file__).parent
LENS = {
    "image_width": 640,
    "image_height": 480,
    "camera_matrix": {"rows": 3, "cols": 3, "data": [400.5, 0, 320, 0, 401, 240, 0, 0, 1]},
    "distortion_model": "plumb_bob",
    "distortion_coefficients": {"rows": 1, "cols": 5, "data": [-0.1, 0.01, 0, 0, 0]},
}
MAP = {"resolution": 0.1, "origin": [1.5, -2, 0.3], "negate": 0, "occupied_thresh": 0.65, "free_thresh": 0.196}


def written(path, text):
    path.write_text(text)
    return path


def pictures(folder, names):
    folder.mkdir(exist_ok=True)
    for number, name in enumerate(names):
        Image.fromarray(numbered(number)).save(folder / name)
    return folder


def csv_log(folder):
    shutil.copytree(TESTS / "released/export_1", folder / "log")
    return folder / "log"


def spreadsheet_log(folder):
    rows = [f"2024-05-01 10:00:0{n // 4},{n % 4 * 25};{n}.jpg;1.{n}00;{n - 3},5" for n in range(6)]
    pictures(folder, [f"{n}.jpg" for n in range(6)])
    return written(folder / "log.csv", "\n".join(["Lap 1", "Time;Image;Speed;Yaw rate (deg/s)", ";;mm/s", *rows]))


def udacity_log(folder):
    names = [f"center_2016_12_01_13_30_48_{n}00.jpg" for n in range(6)]
    pictures(folder / "IMG", names)
    rows = [f"C:\\IMG\\{name},IMG/left.jpg,IMG/right.jpg,-0.{n}5,1,0,30.1" for n, name in enumerate(names)]
    return written(folder / "driving_log.csv", "\n".join(rows))


def jetbot_run(folder):
    pictures(folder / "run", [f"{n:04}.jpg" for n in range(6)])
    return written(folder / "run.csv", "\n".join(f"{n},0.5,-0.{n}" for n in range(6)))


def _tub_record(number):
    return {"cam/image_array": f"{number}.jpg", "user/angle": number / 10, "user/throttle": 0.3, "user/mode": "user"}


def tub_2(folder):
    pictures(folder / "images", [f"{n}.jpg" for n in range(6)])
    records = [_tub_record(n) | {"_index": n, "_timestamp_ms": 50 * n, "_session_id": "a"} for n in range(6)]
    written(folder / "catalog_0.catalog", "\n".join(map(json.dumps, records)))
    about = {"paths": ["catalog_0.catalog"], "max_len": 1000, "deleted_indexes": [2]}
    written(folder / "manifest.json", "\n".join(map(json.dumps, [[], [], {}, {}, about])))
    return folder


def tub_1(folder):
    for n in range(4):
        written(folder / f"record_{n}.json", json.dumps(_tub_record(n) | {"timestamp": f"2019-01-01 10:00:00.{n}00"}))
    written(folder / "exclude.json", "[1]")
    return pictures(folder, [f"{n}.jpg" for n in range(4)])


def bag(kind):
    messages = ros.ros1 if kind.startswith("ros1") else ros.ros2

    def make(folder):
        entries = list(drive(messages(), range(3)))
        for _, _, message in entries[3::5]:  # small pictures, so that most damage falls elsewhere
            message.width, message.height, message.step, message.data = 16, 16, 48, message.data[:768]
        return write_bag(folder / "bag", entries, kind)

    return make


def write_mcap(path, messages, **options):
    """`messages` are (topic, type, bytes). With no checksums, damage reaches the code behind them."""
    with path.open("wb") as file:
        writer, channels = Writer(file, enable_crcs=False, **options), {}
        writer.start()
        for number, (topic, type_name, data) in enumerate(messages):
            if topic not in channels:
                channels[topic] = writer.register_channel(topic, "cdr", writer.register_schema(type_name, "", b""))
            writer.add_message(channels[topic], 10**11 + number * 10**7, data, 0)
        writer.finish()
    return path


def own_recording(folder):
    from retrail.recordings.bag_parts import read_part

    messages = [(m.topic, m.type_name, m.data) for m in read_part(TESTS / "released/recording_1.mcap")]
    return write_mcap(folder / "drive.mcap", messages, compression=CompressionType.NONE)


def ros_picture(encoding):
    def make(folder):
        message = ros.ros2().image(numbered(3, 18, 16), 100.0)
        message.encoding, message.step, message.data = encoding, 144, np.resize(message.data, 144 * 48)
        (folder / "image").write_bytes(ros.ros2().encode(message))
        return folder / "image"

    return make


def lane_model(folder):
    (folder / "lane.onnx").write_bytes(lzma.decompress((TESTS / "released/lane_1.onnx.xz").read_bytes()))
    return folder / "lane.onnx"


def mesh(suffix):
    def make(folder):
        floor, table = (
            trimesh.creation.box(bounds=ends) for ends in ([(0, 0, -0.1), (4, 3, 0)], [(1, 1, 0), (2, 2, 0.7)])
        )
        if suffix != ".ply":
            floor.visual = trimesh.visual.TextureVisuals(floor.vertices[:, :2], image=Image.fromarray(numbered(1)))
        model = trimesh.Scene([floor, table])
        options = {"encoding": "ascii"} if suffix == ".ply" else {}
        (model.to_geometry() if suffix == ".ply" else model).export(folder / f"room{suffix}", **options)
        return folder / f"room{suffix}"

    return make


def ros_map(folder, grey=None, **changes):
    if grey is None:
        grey = np.pad(np.full((24, 30), 254, np.uint8), 2)
        grey[10:14, 12:15] = 0
    Image.fromarray(grey).save(folder / "map.pgm")
    return written(folder / "map.yaml", yaml.safe_dump({"image": "map.pgm", **MAP, **changes}))


def use_recording(path):
    recording = open_recording(path)
    summarise(recording)
    times_s = [frame.time_s for frame in recording] if recording.count else []
    assert all(earlier <= later for earlier, later in pairwise(times_s)), "time runs backwards"
    if recording.turn_unit:
        assert all(math.isfinite(sum(astuple(sample.command))) for sample in recording.samples())


def _use_pilot(pilot):
    for tick in range(2):
        assert math.isfinite(sum(astuple(pilot.step(Frame(numbered(20), tick / 5)).command)))


def use_route(path):
    route = Route.load(path)
    json.dumps(route.with_mark("start", time_s=0).summary())
    Locator(route).locate(Frame(route.key_frames[1].image, 0))
    _use_pilot(RoutePilot(route, Camera(80, 0.5), Vehicle()))


def use_robot_file(path):
    Robot.load(path).save(path.with_name("saved.toml"))


class Kind(NamedTuple):
    samples: list[Callable[[Path], Path]]  # each writes into an empty folder, and returns what the user would name
    use: Callable[[Path], object]


KINDS = {
    "route": Kind([lambda folder: Path(shutil.copy(TESTS / "route/format_1.route", folder))], use_route),
    "model": Kind([lane_model], lambda path: _use_pilot(LanePilot(path))),
    "mcap": Kind([own_recording, bag("mcap"), bag("mcap-storage"), bag("mcap-file")], use_recording),
    "sqlite3": Kind([bag("sqlite3"), bag("sqlite3-message")], use_recording),
    "ros1": Kind([bag("ros1"), bag("ros1-bz2"), bag("ros1-lz4")], use_recording),
    "ros-image": Kind(
        [ros_picture(name) for name in ("rgb8", "bgra16", "bayer_rggb8", "yuyv", "nv21", "nv24")],
        lambda path: Frame(ros.picture_of(ros.ros2().decode(path.read_bytes(), ros.IMAGE)), 0),
    ),
    "csv": Kind([csv_log, spreadsheet_log, udacity_log, jetbot_run], use_recording),
    "tub": Kind([tub_2, tub_1], use_recording),
    "pictures": Kind(
        [lambda folder: pictures(folder, [f"a.{end}" for end in ("jpg", "png", "bmp", "tif", "webp", "ppm")])],
        use_recording,
    ),
    "video": Kind(
        [
            lambda folder, name=name: encode_video(folder / name, [numbered(n) for n in range(4)])
            for name in ("a.mp4", "a.mkv", "a.avi", "a.ts")
        ],
        use_recording,
    ),
    "calibration": Kind(
        [lambda folder: written(folder / "lens.yaml", yaml.safe_dump(LENS, default_flow_style=None))],
        lambda path: Camera(calibration=Calibration.load(path)).lens(320, 240),
    ),
    "robot": Kind([lambda folder: Path(shutil.copy(TESTS / "released/robot_1.toml", folder))], use_robot_file),
    "mesh": Kind(
        [mesh(end) for end in (".glb", ".gltf", ".obj", ".ply")], lambda path: describe_world(open_world(path))
    ),
    "map": Kind([ros_map], lambda path: describe_world(open_world(path))),
}
