import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from tiny import same_weights, tiny_trainer

import leafzoo
from leafzoo.errors import CheckpointError, InputError, TrainingError
from leafzoo.training.run_dir import RunDir


def interrupt_at(monkeypatch, step):
    """Press Ctrl-C just before the given rename, which is when any file of a run appears."""
    renames = []

    def counting(real):
        def rename(self, target):
            renames.append(target)
            if len(renames) == step:
                raise KeyboardInterrupt
            return real(self, target)

        return rename

    monkeypatch.setattr(Path, "replace", counting(Path.replace))
    monkeypatch.setattr(Path, "rename", counting(Path.rename))
    return renames


def test_an_interruption_before_any_write_resumes_to_the_unbroken_model(split, tmp_path):
    unbroken = tiny_trainer().fit(split)
    with pytest.MonkeyPatch.context() as patch:
        steps = interrupt_at(patch, None)
        tiny_trainer(output=tmp_path / "counted").fit(split)
    assert len(steps) > 10
    for step in range(1, len(steps) + 1):
        trainer = tiny_trainer(output=tmp_path / str(step))
        with pytest.MonkeyPatch.context() as patch:
            interrupt_at(patch, step)
            with pytest.raises(KeyboardInterrupt):
                trainer.fit(split)
        assert same_weights(trainer.fit(split), unbroken), step
        assert same_weights(leafzoo.load_pretrained(trainer.output), unbroken), step
        assert [row["epoch"] for row in trainer.history] == [1, 2]


def test_kill_9_resumes_to_the_unbroken_model(drawings, tmp_path, cli):
    arguments = [
        "train",
        drawings,
        "--model",
        "tiny_net",
        "--epochs",
        "30",
        "--set",
        "patience=0",
        "--output",
    ]
    command = [sys.executable, "-m", "leafzoo", "--import", tiny.__file__, *arguments, tmp_path / "killed"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Epoch 2/") for line in process.stderr)
        process.kill()

    assert "Resuming after epoch" in cli(*arguments, tmp_path / "killed")[2]
    cli(*arguments, tmp_path / "unbroken")
    assert same_weights(*(leafzoo.load_pretrained(tmp_path / name) for name in ("killed", "unbroken")))


def test_a_finished_run_is_not_trained_again(run_folder, split, model, caplog):
    caplog.set_level("INFO", "leafzoo")
    trainer = tiny_trainer(epochs=25, output=run_folder)
    assert same_weights(trainer.fit(split), model)
    assert "has finished" in caplog.text
    assert "Training tiny_net" not in caplog.text
    assert "Epoch" not in caplog.text
    assert (len(trainer.history), trainer.result.photos) == (25, len(split.test))


def test_another_run_is_refused_with_the_difference(run_folder, split, new_drawings):
    before = {file: file.read_bytes() for file in run_folder.iterdir()}
    with pytest.raises(TrainingError, match="its epochs is 25, not 3"):
        tiny_trainer(epochs=3, output=run_folder).fit(split)
    with pytest.raises(TrainingError, match="its rotation is 20"):
        tiny_trainer(epochs=25, augmentation={"rotation": 1}, output=run_folder).fit(split)
    with pytest.raises(TrainingError, match="its training photos are"):
        tiny_trainer(epochs=25, output=run_folder).run(new_drawings)
    with pytest.raises(TrainingError, match=r"labels differ \(drawing/rust\)"):
        tiny_trainer(epochs=25, output=run_folder).fit(split.train.select(split.train.labels[:2]))
    assert {file: file.read_bytes() for file in run_folder.iterdir()} == before


def test_a_setting_that_a_stored_run_lacks_had_its_default(run_folder, split, model, tmp_path):
    folder = shutil.copytree(run_folder, tmp_path / "run")
    record, config = (json.loads((folder / name).read_text()) for name in ("run.json", "config.json"))
    identity = record["identity"]
    del (
        identity["photo weights"],
        identity["recipe"]["early_size"],
        identity["recipe"]["augmentation"]["backdrop"],
    )
    del config["leafzoo"]["figures"]
    for name, content in (("run.json", record), ("config.json", config)):
        (folder / name).write_text(json.dumps(content))
    with pytest.raises(TrainingError, match="early_size is None, not 16"):
        tiny_trainer(epochs=25, output=folder, early_size=16).fit(split)
    assert same_weights(tiny_trainer(epochs=25, output=folder).fit(split), model)


def test_a_folder_in_use_is_refused(split, tmp_path):
    class Rival:
        def on_start(self, _):
            with pytest.raises(TrainingError, match="another process"):
                tiny_trainer(output=tmp_path).fit(split)
            refused.append(True)

    refused = []
    tiny_trainer(output=tmp_path, callbacks=[Rival()]).fit(split)
    assert refused


@pytest.mark.parametrize("name", ["README.md", "config.json", "history.csv", "run.json", "model.safetensors"])
def test_a_users_file_in_the_output_is_never_replaced(split, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        tiny_trainer(output=tmp_path).fit(split)
    assert (tmp_path / name).read_text() == "mine"


def test_an_output_inside_the_data_is_never_read_as_photos(drawings, tmp_path):
    data = shutil.copytree(drawings, tmp_path / "data")
    tiny_trainer(output=data / "run").run(data)
    shutil.copy(next(data.rglob("*.png")), data / "run/plot.png")
    assert len(leafzoo.load_dataset(data)) == 60
    with pytest.raises(InputError, match="holds photos"):
        tiny_trainer(output=data / "drawing/rust").run(data)


def test_a_damaged_resume_file_gets_a_message(split, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunDir, "_write_history", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            tiny_trainer(output=tmp_path).fit(split)
    content = bytearray((tmp_path / "resume.pt").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 300] = bytes(300)
    (tmp_path / "resume.pt").write_bytes(content)
    with pytest.raises(TrainingError, match="damaged"):
        tiny_trainer(output=tmp_path).fit(split)


@pytest.mark.parametrize("identity", [{}, {"recipe": 3}, [], {"recipe": {"epochs": "many"}}])
def test_a_damaged_run_record_gets_a_message(split, tmp_path, identity):
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "identity": identity, "finished": False}))
    with pytest.raises(InputError, match="damaged"):
        tiny_trainer(output=tmp_path).fit(split)


def test_a_run_of_a_newer_format_is_refused(split, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(CheckpointError, match="Upgrade"):
        tiny_trainer(output=tmp_path).fit(split)
