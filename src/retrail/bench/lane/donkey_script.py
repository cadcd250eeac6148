"""Donkey Car's side of the benchmark. It runs in Donkey Car's own environment, and so imports nothing of retrail's.

python donkey_script.py train LOG.csv FOLDER FULL_TURN FULL_SPEED
python donkey_script.py time FOLDER LOG.csv
"""

import csv
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import donkeycar
import numpy as np
import tensorflow as tf
from donkeycar.config import Config
from donkeycar.parts.tub_v2 import Tub
from donkeycar.pipeline import training
from donkeycar.utils import get_model_by_type
from PIL import Image

PATIENCE_UPDATES = 100


def default_settings(folder: Path) -> Config:
    settings = Config()
    settings.from_pyfile(str(Path(donkeycar.__file__).parent / "templates" / "cfg_complete.py"))
    settings.MODELS_PATH, settings.SHOW_PLOT, settings.VERBOSE_TRAIN = str(folder), False, 2
    return settings


def rows_of(log: Path) -> list[tuple[np.ndarray, float, float]]:
    """The picture at Donkey Car's size, the speed and the turn of each row that `retrail export` wrote."""
    with log.open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    return [(np.array(Image.open(log.parent / r[0]).resize((160, 120))), float(r[2]), float(r[3])) for r in rows]


class Stopwatch(tf.keras.callbacks.Callback):
    """Notes the processor time at each epoch's end."""

    def __init__(self) -> None:
        super().__init__()
        self.started_s, self.epochs_s = time.process_time(), list[float]()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epochs_s.append(time.process_time() - self.started_s)


def train(log: str, folder: str, full_turn: str, full_speed: str) -> None:
    """`donkey train` with its defaults, on a tub in which `full_turn` and `full_speed` are a stick's full travel."""
    import tf2onnx

    out, rows, settings = Path(folder), rows_of(Path(log)), default_settings(Path(folder))
    random.seed(0)
    tf.keras.utils.set_random_seed(0)
    with tempfile.TemporaryDirectory() as tub_path:
        tub = Tub(tub_path, ["cam/image_array", "user/angle", "user/throttle"], ["image_array", "float", "float"])
        for image, speed, turn in rows:
            sticks = {"user/angle": -turn / float(full_turn), "user/throttle": speed / float(full_speed)}
            tub.write_record({"cam/image_array": image, **sticks})
        tub.close()
        # On a short log, five epochs are so few updates that it would stop before it has left the constant guess.
        updates_per_epoch = len(rows) * settings.TRAIN_TEST_SPLIT / settings.BATCH_SIZE
        settings.EARLY_STOP_PATIENCE = max(settings.EARLY_STOP_PATIENCE, round(PATIENCE_UPDATES / updates_per_epoch))
        watch, fit = Stopwatch(), tf.keras.Model.fit
        tf.keras.Model.fit = lambda model, callbacks, **rest: fit(model, callbacks=[*callbacks, watch], **rest)
        history = training.train(settings, tub_path, str(out / "linear.h5"), "linear")
    best = tf.keras.models.load_model(out / "linear.h5", compile=False)
    tf2onnx.convert.from_keras(best, opset=13, output_path=str(out / "linear.onnx"))
    about = {"version": donkeycar.__version__, "epochs_s": watch.epochs_s}
    (out / "training.json").write_text(json.dumps({**about, "history": history}))


def time_tflite(folder: str, log: str) -> None:
    """The median time of the part that Donkey Car drives with, and its answers, on the log's first frames."""
    pilot = get_model_by_type("tflite_linear", default_settings(Path(folder)))
    pilot.load(str(Path(folder) / "linear.tflite"))
    times_ms, angles = [], []
    for image, _, _ in rows_of(Path(log))[:500]:
        start = time.process_time()
        angles.append(float(pilot.run(image)[0]))
        times_ms.append(1000 * (time.process_time() - start))
    (Path(folder) / "timing.json").write_text(json.dumps({"step_ms": np.median(times_ms), "angles": angles}))


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    if sys.argv[1] == "train":
        train(*sys.argv[2:])
    else:
        time_tflite(*sys.argv[2:])
