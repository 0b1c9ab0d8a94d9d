import json

import pytest

import leafzoo
from leafzoo.checkpoints.card import model_card
from leafzoo.checkpoints.catalogue import ZOO
from leafzoo.datasets.split_files import load_split
from leafzoo.labels import VOCABULARY


@pytest.mark.parametrize("name", ZOO)
def test_a_zoo_model_comes_from_its_recipe_with_its_split_and_card(name):
    model, folder = leafzoo.load_pretrained(name), ZOO[name].folder
    made = model.config.provenance
    assert set(model.labels) <= set(VOCABULARY)
    assert leafzoo.Recipe().updated(made.recipe) == leafzoo.Recipe.load(name)
    assert json.loads((folder / "split.json").read_text())["fingerprint"] == made.data.split_fingerprint
    assert (folder / "README.md").read_text(encoding="utf-8") == model_card(model.config)


def test_ccmt_cnn_diagnoses_real_photos_that_it_has_not_seen(sample, cli):
    photos = leafzoo.load_dataset("ccmt", sample / "ccmt", classes="study")
    result = leafzoo.evaluate("ccmt-cnn", photos)
    assert result.accuracy > 0.8
    assert result.left_out > result.photos > 20
    test_part = load_split(ZOO["ccmt-cnn"].folder / "split.json", photos).test
    assert set(test_part.paths) <= set(result.paths)

    status, out, _ = cli("predict", *result.paths, "--format", "json")
    assert status == 0
    assert [row["best"] for row in json.loads(out)] == [result.labels[guess] for guess in result.predicted]
    assert [row["label"] == "unknown" for row in json.loads(out)] == result.is_unknown.tolist()
