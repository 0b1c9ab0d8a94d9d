import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import leafzoo
from leafzoo.checkpoints.config import ModelConfig
from leafzoo.errors import CheckpointError, ExportError, InputError
from leafzoo.export.file import export_onnx
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.inference.metadata import ExportMetadata


@pytest.fixture(scope="module")
def exported(run_folder, tmp_path_factory):
    return leafzoo.load_pretrained(run_folder).export(tmp_path_factory.mktemp("export") / "tiny.onnx")


def probabilities(model, photos):
    return np.array([list(found.probabilities.values()) for found in model.predict(photos)])


def test_an_export_is_one_standard_file_with_its_labels(exported, model):
    assert list(exported.parent.iterdir()) == [exported]
    graph = onnx.load(exported)
    onnx.checker.check_model(graph, full_check=True)
    assert [(opset.domain, opset.version) for opset in graph.opset_import] == [("", 18)]
    pixels = graph.graph.input[0].type.tensor_type
    assert pixels.elem_type == onnx.TensorProto.UINT8
    assert [side.dim_param or side.dim_value for side in pixels.shape.dim] == ["photos", 32, 32, 3]
    assert json.loads({entry.key: entry.value for entry in graph.metadata_props}["labels"]) == list(
        model.labels
    )


def test_an_export_holds_no_path_of_this_machine(exported):
    for path in (Path(leafzoo.__file__).parent, Path(torch.__file__).parent, sys.prefix, "scorer.py"):
        assert str(path).encode() not in exported.read_bytes()


def test_an_export_answers_as_torch_does_and_knows_what_it_has_seen(exported, model, new_drawings):
    loaded = leafzoo.load_pretrained(exported)
    assert probabilities(loaded, new_drawings) == pytest.approx(probabilities(model, new_drawings), abs=1e-4)
    assert loaded.seen == model.seen


def test_a_foreign_file_is_neither_loaded_nor_replaced(model, tmp_path):
    (tmp_path / "mine.onnx").write_text("mine")
    with pytest.raises(CheckpointError, match="damaged"):
        leafzoo.load_pretrained(tmp_path / "mine.onnx")
    with pytest.raises(InputError, match="exists"):
        model.export(tmp_path / "mine.onnx")
    assert (tmp_path / "mine.onnx").read_text() == "mine"


def test_the_metadata_has_nothing_left_to_apply(exported, model):
    properties = {
        entry.key: json.loads(entry.value)
        for entry in onnx.load(exported).metadata_props
        if entry.key != "seen"
    }
    assert properties["preprocessing"].keys() == {"size", "interpolation", "crop_pct", "crop_mode"}
    assert properties["candidate_threshold"] == model.candidate_threshold


def test_what_a_killed_export_left_is_removed_by_the_next(model, tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    (tmp_path / f".a.onnx.{ended.pid}-0000.partial").write_bytes(b"half")
    path = model.export(tmp_path / "a.onnx", batch_size=1, hashes=False)
    assert list(tmp_path.iterdir()) == [path]
    assert [side.dim_value for side in onnx.load(path).graph.input[0].type.tensor_type.shape.dim] == [
        1,
        32,
        32,
        3,
    ]
    assert leafzoo.load_pretrained(path).seen is None


def test_a_graph_that_answers_otherwise_is_refused(tmp_path):
    class Fickle(torch.nn.Module):
        def forward(self, pixels):
            return {
                "probabilities": (
                    pixels[:, 0, 0].float() / (9 if torch.compiler.is_exporting() else 99)
                ).softmax(1)
            }

    with pytest.raises(ExportError, match="probabilities output differs"):
        export_onnx(
            Fickle().eval(), ExportMetadata(tuple("abc"), Preprocessing(8), False), tmp_path / "a.onnx"
        )
    assert not list(tmp_path.iterdir())


def test_the_cached_graph_follows_its_checkpoint_and_survives_damage(model, split, tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path / "cache"))
    exports, real = [], torch.onnx.export
    monkeypatch.setattr(
        torch.onnx, "export", lambda *given, **named: exports.append(1) or real(*given, **named)
    )

    def agrees():
        fast = leafzoo.load_pretrained(model.save(tmp_path / "model"), engine="onnx")
        return probabilities(fast, split.test) == pytest.approx(probabilities(model, split.test), abs=1e-4)

    assert (agrees(), agrees(), len(exports)) == (True, True, 1)
    (cached,) = (tmp_path / "cache/exports").glob("*.safetensors")
    assert model.network[3].weight.detach().numpy().tobytes() not in cached.read_bytes()
    cached.write_bytes(cached.read_bytes()[:-3000] + bytes(3000))
    assert (agrees(), len(exports)) == (True, 2)
    model.network[-1].bias.data[0] += 5
    assert (agrees(), len(exports)) == (True, 3)
    monkeypatch.setattr("leafzoo.inference.weightless.code_version", lambda *_: "the exporter was mended")
    assert (agrees(), len(exports)) == (True, 4)


class Normed(torch.nn.Linear):
    def forward(self, images):
        colors = images.mean(dim=(2, 3))
        return super().forward(torch.nn.functional.layer_norm(colors, colors.shape[1:]))


def saved(network, folder, monkeypatch):
    monkeypatch.setattr("leafzoo.classifier.weights.rebuild", lambda _: type(network)(3, 2))
    return leafzoo.Classifier(network, ModelConfig("mine", ("a", "b"), Preprocessing(8))).save(folder)


def test_what_the_quick_exporter_cannot_do_the_other_does_silently(split, tmp_path, monkeypatch, capfd):
    folder = saved(Normed(3, 2), tmp_path, monkeypatch)
    model, fast = (leafzoo.load_pretrained(folder, engine=engine) for engine in ("torch", "onnx"))
    assert probabilities(fast, split.test) == pytest.approx(probabilities(model, split.test), abs=1e-4)
    assert capfd.readouterr().out == ""


class Branching(torch.nn.Linear):
    def forward(self, images):
        colors = images.mean(dim=(2, 3))
        return super().forward(
            -colors if colors.min() > 2 else colors
        )  # Only for a photo that is near white.


def test_auto_falls_back_on_torch_for_a_network_that_branches_on_the_photo(tmp_path, monkeypatch):
    folder = saved(Branching(3, 2), tmp_path, monkeypatch)
    assert isinstance(leafzoo.load_pretrained(folder, engine="auto"), leafzoo.Classifier)


def test_the_onnx_engine_says_why_a_network_cannot_be_exported(run_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path))
    monkeypatch.setattr(torch.onnx, "export", lambda *_, **__: 1 / 0)
    with pytest.raises(ExportError, match="division by zero"):
        leafzoo.load_pretrained(run_folder, engine="onnx")
