import json
import subprocess
import sys

import numpy as np
import pytest
from footage import run_cli

from retrail import BadInput, Camera
from retrail.cli import options


def test_help_loads_nothing_heavy():
    script = "import sys; from retrail.cli import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "retrail.cli.info" in loaded
    assert not {"numpy", "cv2", "av", "onnxruntime", "numba", "torch", "matplotlib", "aiohttp"} & set(loaded)


def test_bad_input_is_one_line_with_exit_code_2_and_names_stay_text(capsys):
    code, out, err = run_cli(capsys, "info", "[red]\x1b[2Jwalk.mp4", "--json")
    assert (code, out) == (2, "")
    assert err == "Error: There is no file or folder at [red]\\x1b[2Jwalk.mp4. Check the path.\n"


def test_json_is_strict_even_with_numpy_and_nan(capsys):
    options.print_json({"turn": np.float32(0.5), "pose": np.array([1, np.nan]), "far": float("inf")})
    assert json.loads(capsys.readouterr().out) == {"turn": 0.5, "pose": [1, None], "far": None}


def test_flags_override_only_what_they_name():
    calibrated = Camera(height_m=0.3, pitch_deg=10, calibration=Camera(fov_deg=90).lens(640, 480))
    assert options.camera_with_flags(calibrated) == calibrated
    assert options.camera_with_flags(calibrated, fov=60, pitch=0) == Camera(fov_deg=60, height_m=0.3)
    with pytest.raises(BadInput, match="only one"):
        options.camera_with_flags(calibrated, fov=60, calibration="a.yaml")
