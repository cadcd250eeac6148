import subprocess
import sys
import time

import numpy as np
import pytest
from footage import number_of, numbered
from rosbags.highlevel import AnyReader

from retrail import BadInput, Camera, Command, Frame, open_recording
from retrail.recordings import recorder
from retrail.recordings.recorder import Recorder

CAMERA = Camera(fov_deg=80, height_m=0.3, pitch_deg=5, forward_m=0.1)

# Prints the time of each frame once it has been handed over. A limit on file size stands in for a full disk.
RECORDING_PROCESS = """
import resource, sys, time
import numpy as np
from retrail import BadInput, Camera, Frame
from retrail.recordings.recorder import Recorder

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
image = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
try:
    with Recorder(sys.argv[1], Camera()) as recorder:
        for number in range(600):
            recorder.add(Frame(image, number / 30))
            print(number / 30, flush=True)
            time.sleep(1 / 30)
except BadInput as error:
    sys.exit(str(error))
"""


def record(path, **options):
    with Recorder(path, CAMERA, **options) as log:
        for number in range(10):
            frame = Frame(numbered(number), number / 10, odometry=(number / 20, 1.0, -number / 5))
            command = None if number == 4 else Command(vx=0.5, yaw_rate=number / 100)
            log.add(frame, command, takeover=number in (6, 7), status="driving")
    return path


def start_recording(path, room_bytes=10**9):
    command = [sys.executable, "-c", RECORDING_PROCESS, path, str(room_bytes)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_a_recording_gives_back_frames_camera_commands_and_takeovers(tmp_path):
    recording = open_recording(record(tmp_path / "a.mcap"))

    assert (recording.camera, recording.problems) == (CAMERA, [])
    assert [(number_of(frame.image), frame.time_s) for frame in recording] == [
        (n, pytest.approx(n / 10)) for n in range(10)
    ]
    np.testing.assert_allclose(
        [frame.odometry for frame in recording], [(n / 20, 1, -n / 5) for n in range(10)], atol=1e-9
    )
    assert [(frame.index, command, stretch, takeover) for frame, command, stretch, takeover in recording.samples()] == [
        (n, Command(vx=0.5, yaw_rate=n / 100), int(n > 4), n in (6, 7)) for n in range(10) if n != 4
    ]


def test_another_reader_decodes_it_from_its_own_definitions_and_playing_it_drives_nothing(tmp_path):
    with AnyReader([record(tmp_path / "a.mcap")]) as reader:
        last = {link.topic: reader.deserialize(data, link.msgtype) for link, _, data in reader.messages()}

    assert last["/retrail/cmd_vel"].twist.angular.z == 0.09
    assert last["/camera/camera_info"].k[0] == pytest.approx(32 / np.tan(np.radians(40)))
    assert "/cmd_vel" not in last


def test_an_earlier_recording_is_replaced_only_on_request_and_only_by_frames(tmp_path):
    path = tmp_path / "a.mcap"
    path.write_bytes(b"precious")
    with pytest.raises(BadInput, match="already exists"):
        record(path)
    Recorder(path, CAMERA, overwrite=True).close()
    assert path.read_bytes() == b"precious"
    assert open_recording(record(path, overwrite=True)).count == 10


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(recorder, "FORMAT_VERSION", 99)
        record(tmp_path / "a.mcap")
    with pytest.raises(BadInput, match="Upgrade retrail"):
        open_recording(tmp_path / "a.mcap")


def test_kill_9_loses_at_most_the_last_second(tmp_path):
    with start_recording(tmp_path / "a.mcap") as process:
        while float(process.stdout.readline()) < 2.2:
            pass
        process.kill()
        handed_over_s = max([2.2, *map(float, process.stdout)])
    recording = open_recording(tmp_path / "a.mcap")

    print(f"lost {(lost_s := handed_over_s - list(recording)[-1].time_s):.2f} s")
    assert lost_s <= 1
    assert "unfinished" in recording.problems[0]


def test_a_full_disk_is_reported_and_loses_at_most_the_last_second(tmp_path):
    with start_recording(tmp_path / "a.mcap", room_bytes=200_000) as process:
        times, complaint = process.communicate()

    assert "What came before is kept" in complaint
    print(f"lost {(lost_s := float(times.split()[-1]) - list(open_recording(tmp_path / 'a.mcap'))[-1].time_s):.2f} s")
    assert lost_s <= 1


def test_the_last_frames_reach_the_disk_even_if_no_more_come(tmp_path):
    with Recorder(tmp_path / "a.mcap", CAMERA) as log:
        for number in range(3):
            log.add(Frame(numbered(number), number / 10))
        for _ in range(20):
            time.sleep(recorder.FLUSH_EVERY_S)
            if (count := open_recording(log.path).count) == 3:
                break
    assert count == 3
