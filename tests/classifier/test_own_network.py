import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from tiny import same_weights
from torch import nn
from torchvision.datasets import ImageFolder

import leafzoo
from leafzoo.classifier.calibrate import calibrate
from leafzoo.datasets.drawings import draw_dataset
from leafzoo.errors import InputError, UnreadableImageError
from leafzoo.models.registry import label_arguments

NOISE = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def val(tmp_path_factory):
    return leafzoo.load_dataset(draw_dataset(tmp_path_factory.mktemp("val") / "val", per_class=18, seed=3))


def wrapped(network, model):
    return leafzoo.Classifier.from_module(network, model.labels, image_size=32)


def test_a_bare_module_is_calibrated_evaluated_explained_and_saved(model, split, val, new_drawings, tmp_path):
    network = nn.Sequential(*model.network).train()
    mine = calibrate(wrapped(network, model), split.train, val)
    assert network.training
    assert same_weights(mine.network, network)
    assert mine.predict(NOISE).is_unknown
    assert leafzoo.evaluate(mine, new_drawings).share_answered > 0.8
    assert mine.explain(val.paths[0]).heatmap.max() > 0
    with pytest.raises(InputError, match="has seen all"):
        leafzoo.evaluate(mine, val)
    loaded = leafzoo.load_pretrained(mine.save(tmp_path), network=network)
    pixels = [mine.prepare(path) for path in val.paths[:3]]
    for name, scores in mine.score_all(pixels).items():
        assert loaded.score_all(pixels)[name] == pytest.approx(scores, abs=1e-5)


def test_datasets_calibrate_as_their_folders_do(model, drawings, val):
    from_tables = calibrate(model, drawings, val).config.calibration
    from_datasets = calibrate(
        model, *(ImageFolder(root / "drawing") for root in (drawings, val.root))
    ).config.calibration
    assert from_datasets.photos == from_tables.photos == 54
    assert from_datasets.novelty_threshold == pytest.approx(from_tables.novelty_threshold, rel=1e-2)


def test_under_autocast_only_the_network_is_rounded(model, drawings, val):
    with torch.autocast("cpu"):
        mixed = calibrate(model, drawings, val)
        outputs = list(mixed.outputs(map(mixed.prepare, val.paths)))
    exact = torch.cat([mixed.scorer().detector(features) for features, _ in outputs])
    assert mixed.config.calibration.cue_scales["distance"][0] == pytest.approx(
        np.median(exact[:, 0]), abs=1e-4
    )


def test_training_photos_never_calibrate(model, drawings, val, caplog):
    train = leafzoo.load_dataset(drawings)
    assert calibrate(model, train, val + train).config.calibration.photos == len(val)
    assert "Left out of val: 60 photos" in caplog.text
    with pytest.raises(InputError, match=r"needs 50 photos .* val has 0"):
        calibrate(model, train, drawings)


class UncalledHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(3072, 3)

    def forward(self, images):
        return images.flatten(1) @ self.head.weight.T + self.head.bias


def network_of(name, labels):
    if name == "uncalled":
        return UncalledHead()
    options = {"test_convnext": {}, "lesion_net": {"backbone": "test_vit", "img_size": 32}}.get(
        name, {"img_size": 32}
    )
    return leafzoo.create_model(name, num_classes=len(labels), **options, **label_arguments(name, labels))


@pytest.mark.parametrize(
    "name", ["uncalled", "logistic_regression", "test_convnext", "test_vit", "lesion_net"]
)
def test_every_kind_of_network_tells_noise_from_leaves(name, model, split, val, tmp_path):
    torch.manual_seed(0)
    mine = calibrate(wrapped(network_of(name, model.labels), model), split.train, val)
    scores = mine.score_all([mine.prepare(path) for path in val.paths] + [NOISE])
    assert set(scores) == {"probabilities", "novelty"} | ({"evidence"} if name == "lesion_net" else set())
    assert (scores["novelty"][:-1] > 1.001).sum() <= 2
    if name != "uncalled":  # Its logits are all that can be seen of it.
        assert scores["novelty"][-1] > 1
        assert leafzoo.load_pretrained(mine.save(tmp_path)).predict(NOISE).is_unknown


@pytest.mark.parametrize(
    ("last", "cause"),
    [(nn.Linear(3072, 4), "3 labels"), (nn.Linear(9, 3), "image_size"), (nn.Identity(), "no weights")],
)
def test_a_network_that_does_not_fit_is_refused(model, last, cause):
    with pytest.raises(InputError, match=cause):
        wrapped(nn.Sequential(nn.Flatten(), last), model)


def test_probabilities_are_not_taken_for_logits(model):
    with pytest.raises(InputError, match="softmax"):
        wrapped(nn.Sequential(model.network, nn.Softmax(dim=1)), model)


def test_embeddings_are_what_the_last_layer_sees(model, split, val, tmp_path):
    rows = model.embed(val)
    images = torch.stack([model.transform(path) for path in val.paths])
    assert rows == pytest.approx(model.network[:-1](images).detach().numpy(), abs=1e-4)
    assert model.embed(val.paths[0]).shape == (1, 16)
    assert (
        LogisticRegression().fit(model.embed(split.train), split.train.targets).score(rows, val.targets) > 0.8
    )
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(UnreadableImageError):
        model.embed([val.paths[0], tmp_path / "empty.jpg"])
