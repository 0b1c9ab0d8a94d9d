"""Zoo models that bundle only what differs from a publisher's weights."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from leafzoo.checkpoints.folder import WEIGHTS, open_checkpoint, sha256
from leafzoo.checkpoints.hub import fetch_file
from leafzoo.errors import CheckpointError
from leafzoo.zoo.catalog import Pin, ZooModel
from leafzoo.zoo.files import open_zoo_model, without_backbone, write_tensors


@pytest.fixture
def pin(hub):
    file = fetch_file("me/tiny", WEIGHTS, None)
    return Pin("me/tiny", file.parent.name, sha256(file))


def test_adapters_and_a_head_join_a_prefixed_backbone_without_a_second_copy(
    pin, run_folder, tmp_path, monkeypatch
):
    published = load_file(run_folder / WEIGHTS)
    random = np.random.default_rng(0)
    down, up = (np.float16(random.normal(0, 0.1, shape)) for shape in ((2, 144), (16, 2)))
    published["3.weight"] = np.float16(published["3.weight"]) + (np.float32(up) @ np.float32(down)).reshape(
        16, 16, 3, 3
    )
    whole = {
        f"backbone.{name}": np.float16(tensor) if tensor.dtype.kind == "f" else tensor
        for name, tensor in published.items()
        if not name.startswith("9.")
    } | {"head.weight": np.ones(3, np.float16)}

    own, pin = without_backbone(whole, pin, {"backbone.3.lora_A": down, "backbone.3.lora_B": up})
    assert own.keys() == {"head.weight", "backbone.3.lora_A", "backbone.3.lora_B"}
    write_tensors(tmp_path / "entry", open_checkpoint(run_folder, "run"), own)
    ZooModel(tmp_path / "entry", "", "", pin).write()
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path / "cache"))
    np.testing.assert_equal(open_zoo_model(ZooModel.read(tmp_path / "entry")).weights(), whole)
    assert not (tmp_path / "cache").exists()


def test_a_backbone_that_is_not_the_pinned_file_is_refused(pin, run_folder):
    with pytest.raises(CheckpointError, match="not the file that leafzoo pins"):
        open_zoo_model(ZooModel(run_folder, "", "", replace(pin, sha256="0" * 64))).weights()
