import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file
from stand_in_hub import COMMIT
from tiny import same_weights, tiny_trainer

import leafzoo
from leafzoo.checkpoints.folder import open_checkpoint, sha256
from leafzoo.errors import CheckpointError, InputError
from leafzoo.maintenance import release
from leafzoo.maintenance.copies import Copies
from leafzoo.zoo import files
from leafzoo.zoo.catalog import ZOO, Pin, ZooModel
from leafzoo.zoo.files import write_tensors


@pytest.fixture
def head_only(hub, model, tmp_path, monkeypatch):
    """An entry that bundles the tiny model's head, and takes the rest from the stand-in."""
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path / "cache"))
    whole = model.save(tmp_path / "whole", dtype="float16")
    head = {name: tensor for name, tensor in load_file(whole / "model.safetensors").items() if name[0] == "9"}
    write_tensors(tmp_path / "tiny-head", open_checkpoint(whole, "whole"), head)
    backbone = Pin("me/tiny", COMMIT, sha256(model.save(tmp_path / "float") / "model.safetensors"))
    entry = ZooModel(tmp_path / "tiny-head", "drawn leaves", "none", backbone)
    entry.write()
    monkeypatch.setitem(ZOO, entry.name, entry)
    return entry


def test_a_head_is_joined_to_its_backbone(head_only, tmp_path):
    assert same_weights(leafzoo.load_pretrained("tiny-head"), leafzoo.load_pretrained(tmp_path / "whole"))


def test_a_backbone_that_is_not_the_pinned_one_is_refused(head_only):
    ZOO["tiny-head"] = replace(head_only, backbone=replace(head_only.backbone, sha256="0" * 64))
    with pytest.raises(CheckpointError, match="not the file that leafzoo pins"):
        leafzoo.load_pretrained("tiny-head")


def test_publishing_moves_the_weights_to_the_hub_and_pins_them(head_only, hub, cli, tmp_path):
    status, out, _ = cli("zoo", "publish", "me", "tiny-head")
    assert (status, out, hub) == (0, f"tiny-head: hf-hub:me/tiny-head@{COMMIT}\n", ["public", "commit"])
    assert not list(head_only.folder.glob("*.safetensors"))
    ZOO["tiny-head"] = entry = ZooModel.read(head_only.folder)
    whole, pulled = leafzoo.load_pretrained(tmp_path / "whole"), leafzoo.load_pretrained("tiny-head")
    assert same_weights(pulled, whole)
    assert (pulled.config, pulled.seen) == (whole.config, whole.seen)

    assert cli("zoo", "publish", "me", "tiny-head")[0] == 0
    assert cli("push", "tiny-head", "me/onward")[0] == 0
    assert hub == ["public", "commit", "private", "commit"]
    assert (tmp_path / "pushed/me/onward/README.md").exists()
    ZOO["tiny-head"] = replace(entry, published=replace(entry.published, sha256="0" * 64))
    with pytest.raises(CheckpointError, match="not the file that leafzoo pins"):
        leafzoo.load_pretrained("tiny-head")


@pytest.mark.parametrize("name", sorted(ZOO))
def test_every_zoo_model_loads_by_name_once_it_is_published(name, request, cli, tmp_path, monkeypatch):
    entry = replace(ZOO[name], folder=shutil.copytree(ZOO[name].folder, tmp_path / name))
    if entry.backbone:
        request.getfixturevalue("hub_is_reachable")
        backbone = files.backbone_file(entry.backbone)
        monkeypatch.setattr(files, "backbone_file", lambda _: backbone)
    before = leafzoo.load_pretrained(name)
    changes = request.getfixturevalue("hub")
    monkeypatch.setitem(ZOO, name, entry)
    assert cli("zoo", "publish", "me", name)[0] == 0
    assert changes == ["public", "commit"]
    assert not (entry.folder / "model.safetensors").exists()

    ZOO[name] = ZooModel.read(entry.folder)
    pulled, fast = (leafzoo.load_pretrained(name, engine=engine) for engine in ("torch", "onnx"))
    assert same_weights(pulled, before)
    assert (pulled.config, pulled.seen) == (before.config, before.seen)
    pixels = [before.prepare(np.full((64, 64, 3), (60, 140, 50), np.uint8))]
    assert fast.score(pixels) == pytest.approx(before.score(pixels), abs=1e-3)


def test_a_refused_publication_leaves_the_entry_as_it_was(head_only, cli):
    assert cli("zoo", "publish", "somebody-else", "tiny-head")[0] == 1
    assert ZooModel.read(head_only.folder) == head_only
    assert leafzoo.load_pretrained("tiny-head").labels == head_only.config.labels


def test_only_a_shipped_recipes_run_is_added(tmp_path):
    run = shutil.copytree(ZOO["ccmt-cnn"].folder, tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    config["leafzoo"]["provenance"]["recipe"]["epochs"] += 1
    (run / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="differs from ccmt-cnn in epochs"):
        release.add(tmp_path / "entry", run, release.Bench(Copies(tmp_path)), "changed")


@pytest.fixture(scope="module")
def data(sample, tmp_path_factory):
    """The sample as the maintainer's copies, with a few scenes in the place of CID22."""
    data = tmp_path_factory.mktemp("copies")
    (data / "not-leaves/cid22").mkdir(parents=True)
    for scene in sorted((sample / "not-leaves/scenes").iterdir())[:5]:
        shutil.copy(scene, data / "not-leaves/cid22")
    for name in ("ccmt", "deepweeds", "plantdoc", "plantvillage"):
        (data / name).symlink_to(sample / name)
    return data


@pytest.fixture
def entry(data, tmp_path, monkeypatch):
    """A zoo entry of a tiny network on the sample of CCMT."""
    split = leafzoo.load_dataset("ccmt", data / "ccmt").split(val=0.45, test=0.2)
    run = tmp_path / "run"
    tiny_trainer(epochs=1, weights_dtype="float16", output=run).fit(split)
    monkeypatch.setattr(release, "_shipped_recipe", lambda _: ("none", None))
    added = release.add(tmp_path / "tiny", run, release.Bench(Copies(data), "torch"), "on the sample")
    monkeypatch.setitem(ZOO, "tiny", added)
    return added


def test_a_model_of_the_species_is_scored_on_the_species(data, tmp_path, monkeypatch):
    trainer = tiny_trainer(
        epochs=1, weights_dtype="float16", output=tmp_path / "run", data={"task": "species", "val": 0.45}
    )
    trainer.run("ccmt", data / "ccmt")
    monkeypatch.setattr(release, "_shipped_recipe", lambda _: ("none", None))
    added = release.add(tmp_path / "tiny", tmp_path / "run", release.Bench(Copies(data), "torch"), "species")
    score = added.config.figures.scores[0]
    assert (score.photos, score.accuracy) == (
        trainer.result.photos,
        pytest.approx(trainer.result.accuracy, abs=1e-3),
    )


def edit(entry, change):
    config = json.loads((entry.folder / "config.json").read_text())
    change(config["leafzoo"])
    (entry.folder / "config.json").write_text(json.dumps(config))


def test_an_entry_is_checked_refitted_and_given_the_benchmark(entry, data, cli, tmp_path):
    check = ("zoo", "check", data, "tiny", "--engine", "torch")
    before = leafzoo.load_pretrained("tiny")
    edit(entry, lambda ours: ours["figures"]["scores"][0].update(accuracy=2))
    status, out, _ = cli(*check)
    assert (status, len(out.splitlines())) == (1, 1)
    assert out.startswith("tiny: accuracy on CCMT")
    assert cli("zoo", "measure", data, "tiny", "--no-graph")[0] == 0
    measured = leafzoo.load_pretrained("tiny").config
    assert measured.figures.scores[0].accuracy == pytest.approx(before.config.figures.scores[0].accuracy)
    assert measured.calibration.temperature == before.config.calibration.temperature

    edit(entry, lambda ours: ours["calibration"].update(temperature=0.01, novelty_threshold=1e-6))
    assert cli("zoo", "refit", data, "tiny", "--no-graph")[0] == 0
    after = leafzoo.load_pretrained("tiny")
    assert same_weights(after, before)
    assert after.config.calibration.temperature == pytest.approx(
        before.config.calibration.temperature, rel=0.02
    )
    assert after.config.figures.scores[0].answered > 0.8
    assert cli(*check)[:2] == (0, "tiny: as stated\n")

    results = {"most": 5, "table": [["photos and measure", "tiny"], ["orchard: right", "12.5% of 8"]]}
    (tmp_path / "field.json").write_text(json.dumps(results))
    assert "trial" in cli("zoo", "benchmark", tmp_path / "field.json")[2]
    (tmp_path / "field.json").write_text(json.dumps(results | {"most": None}))
    assert cli("zoo", "benchmark", tmp_path / "field.json")[0] == 0
    assert cli("zoo", "describe", "tiny", "--note", "It is tiny.")[0] == 0
    card = (entry.folder / "README.md").read_text()
    assert "12.5% of 8" in card
    assert "It is tiny." in card
    assert same_weights(leafzoo.load_pretrained("tiny"), before)


def test_a_busy_spell_does_not_reach_the_cards(cli, tmp_path, monkeypatch):
    names, timed = ("ccmt-cnn", "ccmt-mobile"), []
    for name in names:
        folder = shutil.copytree(ZOO[name].folder, tmp_path / name)
        monkeypatch.setitem(ZOO, name, replace(ZOO[name], folder=folder))

    def slow_at_first(model, repeats):
        timed.append(model)
        return model.preprocessing.size * (3.0 if len(timed) < 10 else 1.0)

    monkeypatch.setattr(release, "latency_ms", slow_at_first)
    assert cli("zoo", "time", "a test's clock", *names)[0] == 0
    cards = [ZooModel.read(tmp_path / name).config.figures for name in names]
    assert [(card.latency_ms, card.timed_on) for card in cards] == [
        (128, "a test's clock"),
        (256, "a test's clock"),
    ]
