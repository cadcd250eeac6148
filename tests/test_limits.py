"""Each reader refuses a small file that stands for a vast one, with little memory to do it in."""

import bz2
import json
import shutil
import sqlite3
import struct
import subprocess
import sys
import zlib
from contextlib import closing
from unittest.mock import patch
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import lz4.frame
import numpy as np
import pytest
import sample_inputs as samples
import zstandard
from lane_models import relabelled
from mcap.data_stream import RecordBuilder
from mcap.records import Chunk
from sample_inputs import KINDS, TESTS, written

from retrail import BadInput, open_recording
from retrail.recordings import recording
from retrail.recordings import ros_messages as ros

# Each case may take 900 MB more address space than the imports did, and all share two minutes of processor time.
UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
import cv2
from sample_inputs import KINDS
from retrail import BadInput
import retrail.recordings.bag, retrail.recordings.csv_logs, retrail.recordings.video

cv2.setNumThreads(1)
size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 900 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for name, kind, path in json.loads(sys.argv[1]):
    try:
        answer = f"accepted: {KINDS[kind].use(Path(path))}"
    except Exception as error:
        answer = str(error) if isinstance(error, BadInput) else f"crashed with {type(error).__name__}"
    print(json.dumps([name, answer]), flush=True)
"""


def four_gigabytes(compress):
    return compress(bytes(2**23)) * 512


def sparse(path, size):
    with path.open("ab") as file:
        file.truncate(size)
    return path


def png_header(path, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    parts = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0), b"IDAT" + zlib.compress(bytes(99)), b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts)))
    return path


def mcap_chunk(folder, compression, compress):
    chunk, data = RecordBuilder(), four_gigabytes(compress)
    stated = {"message_start_time": 0, "message_end_time": 0, "uncompressed_crc": 0, "uncompressed_size": 100}
    Chunk(compression=compression, data=data, **stated).write(chunk)
    (folder / "a.mcap").write_bytes(b"\x89MCAP0\r\n" + chunk.end())
    return folder / "a.mcap"


def ros1_chunk(folder):
    with patch("rosbags.rosbag1.writer.bz2_compress", lambda *_, **__: four_gigabytes(bz2.compress)):
        return samples.bag("ros1-bz2")(folder)


def packed_part(folder):
    (folder / "a.db3.zstd").write_bytes(four_gigabytes(zstandard.compress))
    return folder / "a.db3.zstd"


def endless_table(folder):
    with closing(sqlite3.connect(folder / "a.db3")) as database:
        database.executescript(
            "CREATE TABLE topics (id, name, type); CREATE VIEW messages (id, topic_id, timestamp, data) AS "
            "WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up) SELECT n, 1, n, '' FROM up"
        )
    return folder / "a.db3"


def route(folder, method=ZIP_DEFLATED, padding=0, moves=0):
    with ZipFile(TESTS / "route/format_1.route") as old, ZipFile(folder / "a.route", "w", method) as new:
        index = json.loads(old.read("route.json"))
        index["key_frames"] += [index["key_frames"][1] | {"move": [1000, 0, 0]}] * moves
        new.writestr("route.json", json.dumps(index))
        for number in range(len(index["key_frames"])):
            new.writestr(f"key_frames/{number:06}.jpg", old.read("key_frames/000000.jpg") + bytes(padding))
    return folder / "a.route"


def route_of_false_size(folder):
    """Its index is said to hold 10 bytes, and unpacks to 2 GB."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(2**23)) + packer.flush(zlib.Z_FULL_FLUSH)
    with ZipFile(folder / "a.route", "w") as archive:
        archive.writestr("route.json", block * 256)
        archive.filelist[0].compress_type, archive.filelist[0].file_size = ZIP_DEFLATED, 10
    return folder / "a.route"


def doubling_yaml(folder):
    lines = [f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(60)]
    return written(folder / "a.yaml", "\n".join(["a0: &a0 {x: 1}", *lines]))


def gltf(folder, count=36, copies=1):
    header = {
        "asset": {"version": "2.0"},
        "accessors": [{"componentType": 5126, "type": "VEC3", "count": count}],
        "bufferViews": [],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "nodes": [{"mesh": 0}] * copies,
        "scenes": [{"nodes": list(range(copies))}],
    }
    return written(folder / "a.gltf", json.dumps(header))


def huge_texture(folder):
    model = samples.mesh(".obj")(folder)
    png_header(next(folder.glob("*.png")), 12_000)
    return model


def huge_map(folder):
    path = samples.ros_map(folder)
    png_header(folder / "map.pgm", 9000)
    return path


def noisy_map(folder):
    grey = np.full((600, 600), 254, np.uint8)
    grey[::3, ::3] = 0
    return samples.ros_map(folder, grey)


def model_of_huge_pictures(folder):
    return relabelled(samples.lane_model(folder), folder / "a.onnx", sizes=[[40_000, 40_000], [64, 48]])


CASES = {
    "picture": ("pictures", lambda folder: png_header(folder / "a.png", 12_000).parent, "impossible size"),
    "video": ("video", lambda folder: written(folder / "a.y4m", "YUV4MPEG2 W16000 H16000 F10:1\nFRAME\n"), "8K"),
    "zstd chunk": ("mcap", lambda folder: mcap_chunk(folder, "zstd", zstandard.compress), "over 512 MB"),
    "lz4 chunk": ("mcap", lambda folder: mcap_chunk(folder, "lz4", lz4.frame.compress), "over 512 MB"),
    "bz2 chunk": ("ros1", ros1_chunk, "over 512 MB"),
    "zstd message": (
        "mcap",
        lambda folder: samples.write_mcap(folder / "a.mcap", [("/a", ros.IMAGE, four_gigabytes(zstandard.compress))]),
        "over 512 MB",
    ),
    "zstd part": ("sqlite3", packed_part, "unpacks to over"),
    "endless table": ("sqlite3", endless_table, "damaged"),
    "table's bytes": ("csv", lambda folder: sparse(samples.spreadsheet_log(folder), 10**10), "over 200 MB"),
    "table's rows": ("csv", lambda folder: written(folder / "a.csv", "1,1\n" * 5_000_001), "5,000,000 frames"),
    "table's cells": ("csv", lambda folder: written(folder / "a.csv", "11," * 5_000_000), "16,384 cells"),
    "catalog": ("tub", lambda folder: sparse(samples.tub_2(folder) / "catalog_0.catalog", 10**10), "over 200 MB"),
    "calibration's bytes": ("calibration", lambda folder: sparse(folder / "a.yaml", 10**10), "100000 bytes"),
    "calibration's aliases": ("calibration", doubling_yaml, "10 aliases"),
    "calibration's depth": ("calibration", lambda folder: written(folder / "a.yaml", "a: " + "[" * 2000), "20 levels"),
    "robot file": ("robot", lambda folder: sparse(folder / "a.toml", 10**10), "20000 bytes"),
    "route's padding": ("route", lambda folder: route(folder, padding=4_000_000), "100 times its size"),
    "route's false size": ("route", route_of_false_size, "Bad CRC"),
    "route's packing": ("route", lambda folder: route(folder, ZIP_BZIP2), "another method"),
    "route's length": ("route", lambda folder: route(folder, moves=1001), "over 1000 km"),
    "model's bytes": ("model", lambda folder: sparse(folder / "a.onnx", 10**10), "over 500 MB"),
    "model's pictures": ("model", model_of_huge_pictures, "over 2048 pixels"),
    "mesh's bytes": ("mesh", lambda folder: sparse(folder / "a.glb", 10**10), "500,000,000"),
    "glTF's triangles": ("mesh", lambda folder: gltf(folder, count=3 * 10**9), "1,000,000,000 triangles"),
    "glTF's parts": ("mesh", lambda folder: gltf(folder, copies=50_001), "50,001 parts"),
    "OBJ's triangles": ("mesh", lambda folder: written(folder / "a.obj", "\nf 1 2 3" * 5_000_001), "5,000,001 tri"),
    "PLY's vertices": ("mesh", lambda folder: written(folder / "a.ply", "ply\nelement vertex 999999999"), "vertices"),
    "texture": ("mesh", huge_texture, "pixels in one texture"),
    "map's pixels": ("map", huge_map, "25,000,000 pixels"),
    "map's aliases": ("map", doubling_yaml, "10 aliases"),
    "map's walls": ("map", noisy_map, "100,000 walls"),
    "map's area": (
        "map",
        lambda folder: samples.ros_map(folder, np.full((2000, 2000), 254, np.uint8), resolution=1),
        "spans 2000 x 2000 m",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")
def test_what_is_past_a_limit_is_refused_under_a_memory_cap(tmp_path):
    jobs = []
    for number, (name, (kind, make, _)) in enumerate(CASES.items()):
        (folder := tmp_path / str(number)).mkdir()
        jobs.append((name, kind, str(make(folder))))
    command = [sys.executable, "-c", UNDER_A_CAP, json.dumps(jobs)]
    run = subprocess.run(command, cwd=TESTS, capture_output=True, text=True, timeout=280)
    shutil.rmtree(tmp_path)

    answers = dict(map(json.loads, run.stdout.splitlines()))
    wrong = {name: answers.get(name) for name, (*_, cause) in CASES.items() if cause not in answers.get(name, "")}
    assert not wrong, run.stderr


@pytest.mark.parametrize("kind", ["pictures", "video", "ros1", "tub"])
def test_too_many_frames_are_refused(tmp_path, monkeypatch, kind):
    source = KINDS[kind].samples[-1](tmp_path)
    monkeypatch.setattr(recording, "MAX_FRAMES", 2)

    with pytest.raises(BadInput, match="over 2 frames"):
        open_recording(source)


def test_our_own_recordings_open_however_long_they_are(monkeypatch):
    monkeypatch.setattr(recording, "MAX_FRAMES", 2)

    assert len(list(open_recording(TESTS / "released/recording_1.mcap"))) == 4
