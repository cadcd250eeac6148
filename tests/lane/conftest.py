import cv2
import pytest
import torch

from retrail.recordings.export import export
from retrail.sim.lane.demonstration import ROBOT, Demonstration
from retrail.train.lane.training import Settings, train_lane


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """Networks this small gain nothing from threads, and lose much when tests run side by side."""
    threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    yield
    torch.set_num_threads(threads[0])
    cv2.setNumThreads(threads[1])


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    """Trained briefly on two laps of track 0, with no recoveries and nothing said of the camera."""
    path = tmp_path_factory.mktemp("lane") / "lane.onnx"
    train_lane([Demonstration(ROBOT, [0], 70)], path, Settings(steps=300))
    return path


@pytest.fixture(scope="package")
def short_log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lane") / "log"
    export(Demonstration(ROBOT, [0], 12, take=1), folder)
    return folder
