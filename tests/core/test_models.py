import json

import numpy as np
import pytest

from retrail.core import models
from retrail.core.errors import BadInput
from retrail.core.models import load_model

onnx = pytest.importorskip("onnx")
LANE = {"kind": "lane", "format_version": 1}


def negating_model(folder, about):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Neg", ["x"], ["y"])], "negate", [x], [y])
    model = onnx.helper.make_model(graph, ir_version=7, opset_imports=[onnx.helper.make_opsetid("", 13)])
    if about is not None:
        onnx.helper.set_model_props(model, {"retrail": json.dumps(about)})
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def test_a_model_runs_on_one_thread_and_describes_itself(tmp_path):
    model = load_model(negating_model(tmp_path, LANE), "lane")

    assert model.about == LANE
    assert model.session.run(None, {"x": np.float32([2])})[0] == -2
    assert model.session.get_session_options().intra_op_num_threads == 1


@pytest.mark.parametrize(
    ("about", "cause"),
    [
        (None, "not a retrail model"),
        ([1], "not a retrail model"),
        ({**LANE, "format_version": 99}, "Upgrade retrail"),
        ({**LANE, "kind": "matcher"}, "is a matcher model"),
    ],
)
def test_a_foreign_newer_or_other_kind_of_model_is_refused(tmp_path, about, cause):
    with pytest.raises(BadInput, match=cause):
        load_model(negating_model(tmp_path, about), "lane")


@pytest.mark.parametrize("kept_bytes", [0, 30])
def test_a_cut_file_is_refused(tmp_path, kept_bytes):
    path = negating_model(tmp_path, LANE)
    path.write_bytes(path.read_bytes()[:kept_bytes])

    with pytest.raises(BadInput, match="copy it again"):
        load_model(path)


def test_a_missing_or_huge_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="no model file"):
        load_model(tmp_path / "gone.onnx")
    monkeypatch.setattr(models, "MAX_MODEL_BYTES", 10)
    with pytest.raises(BadInput, match="larger than"):
        load_model(negating_model(tmp_path, LANE))


def test_a_model_too_new_for_the_runtime_is_answered_with_both_versions(tmp_path):
    model = onnx.load(path := negating_model(tmp_path, LANE))
    model.ir_version = 99
    onnx.save(model, path)

    with pytest.raises(BadInput, match=rf"(?s)Runtime {models.onnxruntime.__version__}.*99.*upgrade onnxruntime"):
        load_model(path)


def test_every_shipped_model_suits_an_old_runtime():
    shipped = [onnx.load(path) for path in models.WEIGHTS.rglob("*.onnx")]

    assert {model.ir_version for model in shipped} == {7}
    assert {opset.version for model in shipped for opset in model.opset_import if not opset.domain} == {13}
