import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny import same_weights

import leafzoo
from leafzoo.errors import InputError


@pytest.fixture
def mildew(drawings, tmp_path):
    shutil.copytree(drawings / "drawing/mildew", tmp_path / "new/drawing/mildew")
    return tmp_path / "new"


def test_a_new_label_is_learned_and_the_old_ones_stay(parent, mildew, new_drawings, tmp_path, cli):
    others = leafzoo.load_dataset(new_drawings)
    old, new = others.select(["drawing/healthy", "drawing/rust"]), others.select(["drawing/mildew"])
    status, out, err = cli("extend", parent[0], mildew, "--output", tmp_path / "mine")
    assert status == 0
    assert f"leafzoo predict PHOTO --model {tmp_path / 'mine'}" in err
    assert "out of 5 folds" in out
    assert "measured on embeddings drawn" in out

    before, model = leafzoo.load_pretrained(parent[0]), leafzoo.load_pretrained(tmp_path / "mine")
    assert model.labels == (*before.labels, "drawing/mildew")
    assert np.mean([found.label == "drawing/mildew" for found in model.predict(new)]) > 0.7
    assert leafzoo.evaluate(model, old).accuracy >= leafzoo.evaluate(before, old).accuracy - 0.1
    assert same_weights(model.network.backbone, before.network.backbone)
    assert len(model.seen) == len(before.seen) + 20
    assert str(tmp_path) not in (tmp_path / "mine/config.json").read_text()


def test_a_model_is_extended_again_and_what_it_stores_stays_bounded(default, drawings, new_drawings):
    photos = leafzoo.load_dataset(drawings)
    first = default().run(photos)
    site = leafzoo.load_dataset(new_drawings)
    once = leafzoo.extend(first, site.take(range(0, 45, 2)), device="cpu")
    twice = leafzoo.extend(once, site.take(range(1, 45, 2)), device="cpu")
    assert twice.labels == first.labels
    assert [model.config.extra_arrays["replay.counts"].sum() for model in (first, once, twice)] == [
        60,
        83,
        105,
    ]
    assert twice.config.extra_arrays["replay.means"].shape == first.config.extra_arrays["replay.means"].shape
    assert leafzoo.evaluate(twice, photos, include_seen=True).accuracy > 0.85


def test_the_change_is_measured_on_photos_if_there_are_any(parent, mildew, new_drawings, caplog):
    caplog.set_level("INFO", "leafzoo")
    old = leafzoo.load_dataset(new_drawings).select(["drawing/healthy", "drawing/rust"])
    leafzoo.extend(parent[0], mildew, check=old, device="cpu")
    assert f"{leafzoo.evaluate(parent[0], old).accuracy:.1%} before" in caplog.text
    assert "measured on 30 photos" in caplog.text


def test_a_lone_photos_embedding_is_not_stored(parent, mildew):
    photo = leafzoo.load_dataset(mildew).take([0])
    model = leafzoo.extend(parent[0], photo, device="cpu")
    stored, own = (
        torch.tensor(model.config.extra_arrays["replay.means"][-1]),
        torch.tensor(model.embed(photo)[0]),
    )
    assert (stored - own).norm() > 0.2 * own.norm()


def test_a_model_that_lacks_the_statistics_is_refused_with_the_remedy(mildew):
    with pytest.raises(InputError, match=r"leafzoo\.calibrate"):
        leafzoo.extend(Path(__file__).parents[2] / "stored/0.2.0/finished", mildew)


def test_no_model_is_replaced(parent, mildew):
    with pytest.raises(InputError, match="holds a model"):
        leafzoo.extend(parent[0], mildew, output=parent[0])
