import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import leafzoo
from leafzoo.checkpoints.card import model_card
from leafzoo.datasets import load_split
from leafzoo.labels import VOCABULARY, species_of
from leafzoo.zoo.catalog import DEFAULT_MODEL, OFFLINE_MODEL, WEIGHTS_DIR, ZOO
from leafzoo.zoo.tables import NOT_PLANTS


@pytest.mark.parametrize("name", ZOO)
def test_a_zoo_model_comes_from_its_recipe_with_its_split_and_card(name):
    folder, config = ZOO[name].folder, ZOO[name].config
    made = config.provenance
    is_species = made.recipe["data"]["task"] == "species"
    assert set(config.labels) <= set(map(species_of, VOCABULARY) if is_species else VOCABULARY)
    assert leafzoo.Recipe().updated(made.recipe) == leafzoo.Recipe.load(ZOO[name].recipe)
    assert json.loads((folder / "split.json").read_text())["fingerprint"] == made.data.split_fingerprint
    card = (folder / "README.md").read_text(encoding="utf-8")
    assert card == model_card(config, is_folded=True)
    for wanted in ("screening aid", "CC BY", "95% intervals", "ms through onnxruntime", NOT_PLANTS):
        assert wanted in card


@pytest.mark.parametrize("name", ZOO)
def test_a_zoo_models_graph_is_current_and_answers_as_torch_does(name, request, drawings, monkeypatch):
    if ZOO[name].backbone or ZOO[name].published:
        request.getfixturevalue("hub_is_reachable")
    monkeypatch.setattr(torch.onnx, "export", lambda *_, **__: pytest.fail(f"run `leafzoo zoo graph {name}`"))
    model, fast = (leafzoo.load_pretrained(name, engine=engine) for engine in ("torch", "onnx"))
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3), np.uint8)
    pixels = [model.prepare(picture) for picture in (drawings / "drawing/rust/0-000.png", noise, 0 * noise)]
    expected, found = model.score_all(pixels), fast.score_all(pixels)
    assert found.keys() == expected.keys()
    for output in expected:
        assert found[output] == pytest.approx(expected[output], abs=1e-3, rel=5e-3)
    assert (fast.is_calibrated, fast.candidate_threshold) == (True, model.candidate_threshold)
    assert (expected["novelty"][1:] > 1).all()


def test_the_bundle_is_small():
    assert sum(file.stat().st_size for file in WEIGHTS_DIR.glob("*/*")) <= 80e6


def test_with_no_network_the_default_model_names_one_that_needs_neither_it_nor_torch(drawings, tmp_path):
    def predict(*options):
        script = "import sys; sys.modules['torch'] = None; from leafzoo.cli import main; main()"
        return subprocess.run(
            [sys.executable, "-c", script, "predict", drawings / "drawing/rust/0-000.png", *options],
            env={
                **os.environ,
                "HF_HUB_OFFLINE": "1",
                "HF_HUB_CACHE": str(tmp_path),
                "LEAFZOO_CACHE": str(tmp_path),
            },
            capture_output=True,
            text=True,
        )

    failed = predict()
    assert (failed.returncode, "--model crops-mobile" in failed.stderr) == (1, True)
    answered = predict("--model", "crops-mobile")
    assert answered.returncode == 0, answered.stderr
    assert "The model covers apple, " in answered.stderr
    assert ZOO[OFFLINE_MODEL].config.labels == ZOO[DEFAULT_MODEL].config.labels


def test_a_crop_that_the_model_lacks_is_refused_with_the_remedy(cli, drawings):
    status, _, error = cli(
        "predict", drawings / "drawing/rust/0-000.png", "-m", OFFLINE_MODEL, "--crop", "rice"
    )
    assert status == 1
    assert "leafzoo train" in error


def test_int8_needs_no_data_is_under_30_percent_and_still_knows_its_photos(cli, tmp_path, drawings):
    assert cli("export", OFFLINE_MODEL, "--int8", "--output", tmp_path / "int8.onnx")[0] == 0
    model, small = leafzoo.load_pretrained(OFFLINE_MODEL), leafzoo.load_pretrained(tmp_path / "int8.onnx")
    assert (tmp_path / "int8.onnx").stat().st_size <= 0.3 * model.export(
        tmp_path / "float.onnx"
    ).stat().st_size
    pixels = [model.prepare(path) for path in sorted(drawings.rglob("*.png"))[::5]]
    assert np.abs(small.score(pixels) - model.score(pixels)).sum(axis=1).mean() / 2 < 0.03
    assert small.seen == model.seen


def test_ccmt_cnn_diagnoses_real_photos_that_it_has_not_seen(sample, cli):
    photos = leafzoo.load_dataset("ccmt", sample / "ccmt", classes="study")
    result = leafzoo.evaluate("ccmt-cnn", photos)
    assert result.accuracy > 0.8
    assert result.left_out > result.photos > 20
    test_part = load_split(ZOO["ccmt-cnn"].folder / "split.json", photos).test
    assert set(test_part.paths) <= set(result.paths)

    status, out, _ = cli("predict", *result.paths, "--model", "ccmt-cnn", "--format", "json")
    assert status == 0
    assert [row["best"] for row in json.loads(out)] == [result.labels[guess] for guess in result.predicted]
    assert [row["label"] == "unknown" for row in json.loads(out)] == result.is_unknown.tolist()
