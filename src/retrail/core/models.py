"""Opening a model: one ONNX file that describes itself in its metadata."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrail.core.errors import BadInput

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported
import onnxruntime

WEIGHTS = Path(__file__).parent.parent / "weights"
METADATA_KEY = "retrail"
FORMAT_VERSION = 1
OPSET, IR_VERSION = 13, 7  # low enough for the last ONNX Runtime builds of old Jetsons
MAX_MODEL_BYTES = 500_000_000


@dataclass(frozen=True)
class Model:
    """`about` holds `kind`, `format_version`, and the kind's own preprocessing, units and provenance."""

    session: onnxruntime.InferenceSession
    about: dict[str, Any]


def one_thread_session(source: str | bytes) -> onnxruntime.InferenceSession:
    """Our networks are too small to gain from threads, and a robot needs its other cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def load_model(path: str | Path, kind: str | None = None) -> Model:
    """Open one of retrail's models, refusing any that is not of `kind`."""
    path = Path(path)
    if not path.is_file():
        raise BadInput(f"There is no model file at {path}. Check the path.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise BadInput(f"{path} is over {MAX_MODEL_BYTES // 10**6} MB, larger than any retrail model. Check the path.")
    try:
        session = one_thread_session(path.read_bytes())
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise BadInput(
            f"ONNX Runtime {onnxruntime.__version__} cannot open {path}: {error}. retrail writes opset {OPSET}, "
            f"IR {IR_VERSION}. If the file is damaged, copy it again; if it is newer, upgrade onnxruntime."
        ) from error
    try:
        about = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        newer, found = about["format_version"] > FORMAT_VERSION, about["kind"]
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} is an ONNX file, but not a retrail model. Give one that retrail trained.") from error
    if newer:
        raise BadInput(
            f"{path} has model format {about['format_version']}, newer than this retrail's. Upgrade retrail."
        )
    if kind is not None and found != kind:
        raise BadInput(f"{path} is a {found} model, but this needs a {kind} model. Check the path.")
    return Model(session, about)
