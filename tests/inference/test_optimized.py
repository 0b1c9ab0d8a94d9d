"""The cache of optimized graphs saves reading the weights, and never changes an answer."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from leafzoo.inference.metadata import INPUT
from leafzoo.inference.optimized import optimized_session

ROWS = np.random.default_rng(0).random((2, 32), np.float32)


@pytest.fixture
def product(tmp_path, monkeypatch):
    """Multiplies ``ROWS`` by a matrix full of one value, and says whether the matrix had to be read."""
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path / "caché"))
    matrix = TensorProto(name="matrix", dims=(32, 32), data_type=TensorProto.FLOAT, data_location="EXTERNAL")
    matrix.external_data.add(key="location", value="checkpoint")
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ("n", 32))] for name in (INPUT, "out")]
    graph = helper.make_graph([helper.make_node("MatMul", [INPUT, "matrix"], ["out"])], "", *ends, [matrix])
    model = helper.make_model(graph, ir_version=8, opset_imports=[onnx.OperatorSetIdProto(version=18)])

    def was_read(value):
        reads = []

        def weights():
            reads.append(value)
            return {"matrix": np.full((32, 32), value, np.float32)}

        session = optimized_session(model.SerializeToString(), weights, value, "product", None)
        assert session(ROWS)["out"][:, 0] == pytest.approx(value * ROWS.sum(axis=1), rel=1e-5)
        return bool(reads)

    return was_read


def test_weights_are_read_once_and_again_when_they_change(product):
    assert [product(value) for value in (1, 1, 2, 2, 1)] == [True, False, True, False, False]


@pytest.mark.parametrize("name", ["weights", "optimized.onnx"])
@pytest.mark.parametrize("damage", ["flipped", "cut", "evicted"])
def test_a_damaged_file_is_written_again(product, tmp_path, name, damage):
    product(1)
    (file,) = tmp_path.glob(f"*/exports/*-{name}")
    content = file.read_bytes()
    file.unlink()
    if damage != "evicted":
        file.write_bytes(content[:-9] if damage == "cut" else content[:2] + b"\x55" + content[3:])
    assert [product(1), product(1)] == [True, False]


def test_without_room_or_a_cache_the_answer_is_the_same(product, tmp_path, monkeypatch):
    monkeypatch.setattr("leafzoo._utils.cache._FIXED_LIMIT_BYTES", 100)
    assert [product(1), product(1)] == [True, True]
    (tmp_path / "file").touch()
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path / "file"))
    assert product(1)
