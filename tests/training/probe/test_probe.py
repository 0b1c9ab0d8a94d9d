import shutil

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import same_weights, tiny_trainer

import leafzoo
from leafzoo.datasets.drawings import draw_dataset
from leafzoo.errors import InputError, TrainingError
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.training.build.frozen import FrozenLayers
from leafzoo.training.data.dataset import ImageDataset
from leafzoo.training.probe.folds import assign_folds


def test_few_photos_are_all_trained_on_scored_and_calibrated(default, drawings, new_drawings, tmp_path):
    trainer = default(output=tmp_path)
    model = trainer.run(drawings)
    assert sum(model.config.provenance.data.train_counts.values()) == trainer.result.photos == 60
    assert "out of 10 folds" in trainer.result.data
    assert model.is_calibrated
    assert model.candidate_threshold is not None
    accuracy = leafzoo.evaluate(model, new_drawings).accuracy
    assert accuracy > 0.8
    assert abs(accuracy - trainer.result.accuracy) < 0.2

    photo = next(new_drawings.rglob("*.png"))
    found = model.predict(photo)
    assert leafzoo.load_pretrained(tmp_path).predict(photo) == found
    in_timm = timm.create_model(f"local-dir:{tmp_path}", pretrained=True).eval()(model.transform(photo)[None])
    assert in_timm.softmax(1).max().item() == pytest.approx(found.confidence, abs=1e-4)
    exported = leafzoo.load_pretrained(model.export(tmp_path / "probe.onnx"))
    assert exported.predict(photo).confidence == pytest.approx(found.confidence, abs=1e-3)
    assert exported.explain(photo).spots


def test_out_of_fold_scores_cannot_be_earned_by_remembering(default, drawings):
    photos = leafzoo.load_dataset(drawings)
    labels = np.random.default_rng(0).permutation(photos.targets)
    trainer = default()
    trainer.fit(
        [(leafzoo.read_image(path), str(label)) for path, label in zip(photos.paths, labels, strict=True)]
    )
    assert trainer.result.accuracy < 0.55
    assert trainer.history[0]["train_accuracy"] > trainer.result.accuracy


def test_the_same_command_with_more_photos_computes_only_those(
    default, drawings, new_drawings, tmp_path, monkeypatch
):
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path / "cache"))
    folder = shutil.copytree(drawings, tmp_path / "photos")
    first = default(output=tmp_path / "run").run(folder)
    counts, real = [], FrozenLayers.__call__
    monkeypatch.setattr(
        FrozenLayers, "__call__", lambda s, x: counts.append(len(x) * (x is not s._probe)) or real(s, x)
    )
    assert same_weights(default(output=tmp_path / "run").run(folder), first)
    for number, photo in enumerate(sorted(new_drawings.glob("*/rust/*"))[:3]):
        shutil.copy(photo, folder / f"drawing/rust/new{number}.png")
    default(output=tmp_path / "run").run(folder)
    assert sum(counts) == 3
    assert leafzoo.load_pretrained(tmp_path / "run").config.provenance.data.train_counts["drawing/rust"] == 23
    with pytest.raises(TrainingError, match="another run"):
        default(output=tmp_path / "run").run(new_drawings)


def test_validation_photos_are_never_trained_on(default, split, new_drawings):
    alone, validated = (default().fit(split.train, val) for val in (None, leafzoo.load_dataset(new_drawings)))
    assert same_weights(alone, validated)
    assert (alone.is_calibrated, validated.is_calibrated) == (False, True)


def test_photos_that_the_default_model_saw_are_never_scored(default, parent, drawings, tmp_path, monkeypatch):
    folder = shutil.copytree(drawings, tmp_path / "photos")
    for number, photo in enumerate(sorted(parent[1].glob("*/rust/*"))[:2]):
        shutil.copy(photo, folder / f"drawing/rust/seen{number}.png")
    trainer = default()
    trainer.run(folder)
    assert (trainer.result.photos, trainer.result.left_out) == (60, 2)

    bare = leafzoo.Recipe(model="test_resnet", pretrained=False, trainable="probe", image_size=64)
    monkeypatch.setattr(leafzoo.Recipe, "load", lambda _: bare)
    model = trainer.run(parent[1])
    assert (trainer.result.photos, len(model.seen), model.network.head.lesions) == (120, 120, None)


@pytest.mark.parametrize("rare", [1, 2])
def test_a_class_of_one_or_two_photos_gives_a_usable_model(default, drawings, rare):
    photos = leafzoo.load_dataset(drawings).take(range(40 + rare))
    trainer = default()
    model = trainer.run(photos)
    assert model.predict(photos.paths[-1]).best == photos.labels[2]
    assert ("Add photos of other plants" in str(trainer.result)) == (rare == 1)


def test_a_single_class_is_told_what_to_add(default, drawings):
    with pytest.raises(InputError, match="Add another class"):
        default().run(leafzoo.load_dataset(drawings).select(["drawing/rust"]))


@given(st.lists(st.integers(0, 7), min_size=60, max_size=60), st.integers(2, 10))
def test_no_group_is_split_and_each_folds_model_knows_every_class(drawings, groups, count):
    table = leafzoo.load_dataset(drawings)
    grouped = [
        photo._replace(group=f"plant {group}") for photo, group in zip(table.photos, groups, strict=True)
    ]
    photos = ImageDataset(leafzoo.PhotoTable.from_photos("plants", table.root, grouped), Preprocessing(8))
    folds, names = assign_folds(photos, count, 0), np.array(photos.names)
    assert len(set(zip(photos.table.groups, folds, strict=True))) == len(set(groups))
    assert all(len(set(names[folds != fold])) == 3 for fold in range(count))


@pytest.mark.parametrize(
    "settings", [{"epochs": 3}, {"learning_rate": 1e-3}, {"loss": torch.nn.CrossEntropyLoss()}]
)
def test_a_setting_of_fine_tuning_fine_tunes(settings):
    assert leafzoo.Trainer(**settings).recipe.model == "mobilenetv4_conv_small"
    assert leafzoo.Recipe(epochs=3).model == "mobilenetv4_conv_small"
    assert leafzoo.Trainer(seed=3, data={"crop": "maize"}).recipe.is_probe


def test_a_probe_refuses_a_setting_of_the_loop(parent, drawings):
    with pytest.raises(InputError, match="epochs=3 would have no effect"):
        leafzoo.Trainer(parent[0], trainable="probe", epochs=3).run(drawings)


@pytest.mark.parametrize("own", [{"loss": torch.nn.MultiMarginLoss()}, {"transform": lambda photo: photo}])
def test_a_probe_refuses_a_users_loss_and_transform(own):
    with pytest.raises(InputError, match="no loss or transform"):
        leafzoo.Trainer(recipe="bare-backbone", **own)


def test_a_probe_can_start_from_a_probe_without_attention(drawings, new_drawings):
    settings = {"trainable": "probe", "device": "cpu"}
    first = leafzoo.Trainer("test_resnet", pretrained=False, image_size=32, **settings).run(drawings)
    second = leafzoo.Trainer(first, **settings).run(new_drawings)
    assert second.config.model_args == first.config.model_args


def test_a_run_of_another_model_says_how_to_resume_it(default, run_folder, drawings):
    with pytest.raises(TrainingError, match="add --model tiny_net"):
        default(output=run_folder).run(drawings)


def test_a_probe_teaches_a_student(default, drawings, tmp_path):
    default(output=tmp_path).run(drawings)
    student = {"model_args": {"backbone": "test_resnet"}, "pretrained": False, "image_size": 64, "epochs": 8}
    trainer = tiny_trainer(None, recipe="distill", teacher=tmp_path, learning_rate=1e-3, **student)
    trainer.run(drawings)
    assert trainer.history[-1]["train_loss"] < 0.9 * trainer.history[0]["train_loss"]


def test_a_student_sets_no_photo_aside_that_its_teacher_has_seen(tmp_path, caplog):
    photos = draw_dataset(tmp_path / "photos", per_class=56)
    tiny = {"pretrained": False, "image_size": 32, "report": False}
    leafzoo.Trainer("test_resnet", trainable="probe", output=tmp_path / "probe", **tiny).run(photos)
    student = tiny_trainer(teacher=tmp_path / "probe", epochs=1)
    model = student.run(photos)
    used = model.config.provenance.data
    assert sum(used.train_counts.values()) + sum(used.val_counts.values()) == 168
    assert model.is_calibrated
    with caplog.at_level("INFO"), pytest.raises(InputError, match="seen them all"):
        student.run(photos, folds=3)
    assert "Fold 1" not in caplog.text
