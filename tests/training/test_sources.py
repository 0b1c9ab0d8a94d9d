import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import tiny_trainer

import leafzoo
from leafzoo.checkpoints.public import public_config
from leafzoo.datasets.selection import Selection
from leafzoo.errors import InputError, TrainingError
from leafzoo.images.preprocessing import Preprocessing
from leafzoo.training.data.dataset import ImageDataset
from leafzoo.training.optim import make_sampler

SOURCES = {"lab": {"weight": 0.5, "train_per_class": 10}, "field": {"weight": 2}}


@pytest.fixture
def data(drawings, new_drawings, tmp_path):
    shutil.copytree(drawings, tmp_path / "data/lab")
    shutil.copytree(new_drawings, tmp_path / "data/field")
    return tmp_path / "data"


def cut(data, sources):
    selection = Selection(sources=sources)
    return selection.cut(selection.load(data))


def test_each_source_keeps_its_own_split_cap_and_weight(data):
    mixed = cut(data, SOURCES)
    lab, field = (leafzoo.load_dataset(data / name).split() for name in SOURCES)
    assert set(mixed.test.paths) == {*lab.test.paths, *field.test.paths}
    assert set(mixed.train.paths) <= {*lab.train.paths, *field.train.paths}
    assert Counter(photo.weight for photo in mixed.train.photos) == {0.5: 30, 2: len(field.train)}


def test_a_copy_of_another_sources_test_photo_is_not_trained_on(data):
    tested = leafzoo.load_dataset(data / "field").split().test.paths[0]
    copy = shutil.copy(tested, data / "lab/drawing" / tested.parent.name / "copy.png")
    mixed = cut(data, {"lab": {"val": 0, "test": 0}, "field": {}})
    assert tested in mixed.test.paths
    assert copy not in mixed.train.paths
    assert any("1 photo for training with a copy" in note for note in mixed.notes)


@given(st.lists(st.sampled_from([0.25, 1, 2]), min_size=2, max_size=40))
def test_over_four_epochs_each_photo_is_shown_as_often_as_its_weight(kinds):
    weights = np.repeat(kinds, 4).astype(float)
    sampler = make_sampler("shuffle", np.zeros(len(weights), np.int64), weights, 0)
    shown = np.bincount(np.concatenate([sampler.order(epoch) for epoch in range(4)]))
    assert shown.tolist() == (4 * weights).tolist()


def test_a_run_on_several_sources_is_not_resumed_with_other_weights(data, tmp_path):
    def run(sources):
        return tiny_trainer(epochs=1, output=tmp_path / "run", data={"sources": sources}).run(data)

    assert run(SOURCES).config.provenance.data.name == "lab+field"
    with pytest.raises(TrainingError, match="photo weights"):
        run({"lab": {**SOURCES["lab"], "weight": 2}, "field": {"weight": 0.5}})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": {"sources": {"lab": {"wieght": 2}}}}, 'Did you mean "weight"'),
        ({"data": {"sources": {"lab": 2}}}, "must be a table"),
        ({"data": {"sources": {"lab": {}, "orchard": {}}}}, "holds lab, orchard"),
        ({"data": {"sources": SOURCES}, "sampler": "oversample"}, 'need sampler="shuffle"'),
    ],
)
def test_a_wrong_source_is_refused(data, settings, message):
    with pytest.raises(InputError, match=message):
        tiny_trainer(**settings).run(data)


def test_weights_hold_for_a_table_with_a_transform(data):
    train = cut(data, SOURCES).train
    plain, afresh = (
        ImageDataset(table, Preprocessing(16)) for table in (train, train.with_transform(np.array))
    )
    assert set(plain.weights) == {0.5, 2}
    assert afresh.weights.tolist() == plain.weights.tolist()


def test_a_capped_validation_part_keeps_the_classes_shares(drawings):
    table = leafzoo.load_dataset(drawings)
    whole, capped = (Selection(val=0.4, val_samples=cap).cut(table) for cap in (None, 9))
    assert (capped.train.paths, capped.test.paths) == (whole.train.paths, whole.test.paths)
    assert set(capped.val.paths) < set(whole.val.paths)
    assert np.bincount(capped.val.targets).tolist() == [3, 3, 3]


@pytest.mark.parametrize(
    ("source", "name"), [("ibean", "plantdoc"), (None, "plantdoc+own photos")], ids=["published", "own"]
)
def test_a_card_claims_own_photos_only_if_some_were_trained_on(data, source, name):
    def named(folder, name, source):
        table = leafzoo.load_dataset(data / folder)
        return replace(table, name=name, photos=tuple(one._replace(source=source) for one in table.photos))

    other = named("field", "ibean", source)
    table = named("lab", "plantdoc", "plantdoc") + (other.take([]) if source else other)
    assert public_config(tiny_trainer(epochs=1).fit(table).config).provenance.data.name == name
