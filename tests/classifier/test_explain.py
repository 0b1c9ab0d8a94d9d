"""Leaves have one spot at a known place, and an explanation must point at it."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from PIL import ExifTags, Image, ImageDraw
from tiny import tiny_trainer

import leafzoo
from leafzoo.datasets.drawings import draw_leaf
from leafzoo.errors import InputError
from leafzoo.inference.explanation import Explanation

COLORS = {"rust": (220, 70, 10), "mildew": (245, 245, 245)}
SIDE, RADIUS = 96, 9
NETWORKS = {
    "tiny_net": {"epochs": 5},
    "test_vit": {
        "epochs": 12,
        "learning_rate": 1e-3,
        "pretrained": False,
        "model_args": {"patch_size": 4, "depth": 2},
    },
    "lesion_net": {
        "epochs": 1,
        "pretrained": False,
        "model_args": {"backbone": "test_vit", "backbone_args": {"patch_size": 4, "depth": 1}},
    },
}


def spotted(label, random):
    """A leaf with its label's spot, and a louder blue one that says nothing about the label."""
    image = draw_leaf("drawing/healthy", random, SIDE)
    spot = random.integers(14, SIDE - 14, 2)
    pen = ImageDraw.Draw(image)
    pen.circle(tuple((spot + SIDE // 2) % SIDE), RADIUS, fill=(0, 0, 255))
    pen.circle(tuple(spot), RADIUS, fill=COLORS[label])
    return image, spot


def train(name):
    random = np.random.default_rng(0)
    photos = [(spotted(label, random)[0], label) for label in list(COLORS) * 40]
    return tiny_trainer(name, image_size=32, augmentation={"probability": 0}, **NETWORKS[name]).fit(photos)


@pytest.fixture(scope="module")
def models():
    return {name: train(name) for name in NETWORKS}


def peak(explanation):
    return np.array(np.unravel_index(explanation.heatmap.argmax(), explanation.heatmap.shape)[::-1])


def share_on_the_spot(model):
    random = np.random.default_rng(1)
    leaves = [(label, *spotted(label, random)) for label in list(COLORS) * 10]
    return np.mean(
        [
            np.hypot(*(peak(model.explain(image, label=label)) - spot)) < 2 * RADIUS
            for label, image, spot in leaves
        ]
    )


@pytest.mark.parametrize("name", ["tiny_net", "test_vit"])
def test_a_trained_model_points_at_the_spot_and_a_random_one_does_not(models, name):
    assert share_on_the_spot(models[name]) >= 0.8
    torch.manual_seed(0)
    config = models[name].config
    untrained = leafzoo.create_model(name, num_classes=len(config.labels), **config.model_args)
    assert share_on_the_spot(leafzoo.Classifier(untrained, config)) < 0.6


@pytest.mark.parametrize("crop", [{}, {"crop_mode": "center", "crop_pct": 0.875}])
def test_the_map_lies_on_the_upright_photo_after_any_crop(models, crop):
    trained = models["tiny_net"]
    model = leafzoo.Classifier(
        trained.network, replace(trained.config, preprocessing=replace(trained.preprocessing, **crop))
    )
    upright = draw_leaf("drawing/healthy", np.random.default_rng(0)).resize((300, 200))
    ImageDraw.Draw(upright).circle((205, 55), 22, fill=COLORS["rust"])
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(file, "JPEG", exif=exif)

    explanation = model.explain(file.getvalue(), label="rust")
    assert explanation.overlay().size == (300, 200)
    assert peak(explanation) == pytest.approx((205, 55), abs=22)
    left, top, right, bottom = explanation.spots[0]
    assert (left < 205 < right, top < 55 < bottom) == (True, True)


def test_spots_are_boxes_around_the_strong_places_with_the_strongest_first():
    heatmap = np.zeros((50, 100), np.float32)
    heatmap[5:10, 10:20], heatmap[40:, 90:], heatmap[20:30, 40:50] = 0.6, 1, 0.3
    explanation = Explanation(leafzoo.Prediction(), "", "", Image.new("RGB", (100, 50)), heatmap)
    assert explanation.spots == [(88, 38, 100, 50), (8, 3, 22, 12)]
    assert replace(explanation, heatmap=heatmap * 0).spots == []


def test_a_heads_own_evidence_needs_no_torch_and_adds_no_output_to_an_export(models, tmp_path, monkeypatch):
    model, (image, _) = models["lesion_net"], spotted("rust", np.random.default_rng(2))
    image.save(tmp_path / "leaf.png")
    expected = model.explain(image)
    attention = model.network.forward_heads(model.transform(image)[None])["evidence"][0]
    strongest_cell = divmod(int(attention.argmax()), attention.shape[1])
    assert (expected.method, tuple(peak(expected)[::-1] * len(attention) // SIDE)) == (
        "evidence",
        strongest_cell,
    )
    export, checkpoint = model.export(tmp_path / "model.onnx"), model.save(tmp_path / "model")
    assert "evidence" not in [output.name for output in onnx.load(export).graph.output]
    monkeypatch.delattr(torch.export, "export")  # The slow exporter would triple a first prediction's time.
    for fast in (leafzoo.load_pretrained(source, engine="onnx") for source in (export, checkpoint)):
        for voter in (fast, fast.with_tta(), leafzoo.Ensemble([fast, model])):
            assert voter.explain(image).heatmap == pytest.approx(expected.heatmap, abs=1e-3)

    script = "import sys; sys.modules['torch'] = None; from leafzoo.cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "explain", "leaf.png", "-m", checkpoint], cwd=tmp_path, check=True
    )
    assert Image.open(tmp_path / "leaf-explained.png").size == image.size


def test_the_command_writes_a_picture_and_never_over_a_photo(run_folder, split, tmp_path, cli):
    photo = tmp_path / "leaf.png"
    photo.write_bytes(split.test.paths[0].read_bytes())
    for _ in range(2):
        assert cli("explain", photo, "--model", run_folder, "--output", tmp_path / "map.png")[0] == 0
    assert Image.open(tmp_path / "map.png").size == (96, 96)
    assert cli("explain", photo, "--model", run_folder, "--output", photo)[0] == 1
    assert photo.read_bytes() == split.test.paths[0].read_bytes()


def test_a_network_without_a_map_is_refused(split):
    with pytest.raises(InputError, match="no local features"):
        tiny_trainer("logistic_regression", image_size=8, epochs=1).fit(split).explain(split.test.paths[0])
