import os
import subprocess
import sys

import pytest
import typer

import leafzoo
from leafzoo.cli.app import app
from leafzoo.errors import InputError


def modules_after(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def command(*arguments):
    return f"from leafzoo.cli import main; sys.argv[1:] = {list(map(str, arguments))}; main()"


@pytest.mark.parametrize(
    "code",
    [
        "import leafzoo; leafzoo.list_recipes()",
        command("--help"),
        command("list"),
        command("about", "apple/scab"),
    ],
)
def test_no_torch_is_imported_to_start(code):
    assert not {"torch", "sklearn"} & modules_after(code)


def test_after_its_first_use_a_model_predicts_and_evaluates_without_torch(cli, run_folder, new_drawings):
    photo = new_drawings / "drawing/rust"
    assert cli("predict", photo, "--model", run_folder)[0] == 0
    modules = modules_after(command("predict", photo, "--model", run_folder))
    assert "onnxruntime" in modules
    assert "torch" not in modules | modules_after(command("evaluate", run_folder, new_drawings))


@pytest.mark.parametrize("name", ["", *typer.main.get_command(app).commands])
def test_every_command_has_help(cli, name):
    status, out, _ = cli(*name.split(), "--help")
    assert (status, out.startswith(f"Usage: leafzoo {name}")) == (0, True)


@pytest.mark.parametrize("arguments", [[], ["zoo"]])
def test_no_arguments_give_the_help_and_no_error(cli, arguments):
    _, out, err = cli(*arguments)
    assert ("Commands:" in out, err) == (True, "")


def test_version(cli):
    assert cli("--version") == (0, f"leafzoo {leafzoo.__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "a.jpg", "--model", "ccmt_cn"], 'Did you mean "ccmt-cnn"'),
        (["predict", "a.jpg", "--format", "xml"], "xml"),
        (["predict"], "PATH"),
        (["push"], "Missing argument"),
        (["train", "photos"], "Missing option"),
        (["trian"], "train"),
        (["train", "absent/folder", "--output", "run"], "absent/folder"),
        (["train", "DRAWINGS", "--model", "resnet-18", "--output", "run"], 'Did you mean "resnet18"'),
        (["train", "DRAWINGS", "--set", "epochs=-1", "--output", "run"], "epochs must be"),
        (["train", "DRAWINGS", "--device", "tpu", "--output", "run"], "device must be"),
        (["evaluate", "ccmt-cnn", "plantvilage"], 'Did you mean "plantvillage"'),
        (["evaluate", "ccmt-cnn", "DRAWINGS", "--fold", "1"], "need --split"),
        (["evaluate", "ccmt-cnn", "DRAWINGS", "--split", "grouped", "--fold", "1"], "--folds 5"),
        (["evaluate", "ccmt-cnn", "DRAWINGS", "--device", "tpu"], "device must be"),
        (["evaluate", "ccmt-cnn", "DRAWINGS", "--columns", "image_id"], "path=image_id"),
        (["about", "rust"], "ambiguous"),
        (["--import", "absent.py", "list"], "absent.py"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(cli, drawings, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, out, err = cli(*(drawings if argument == "DRAWINGS" else argument for argument in arguments))
    *_, last = err.splitlines()
    assert (status > 0, out, last.startswith("Error: ")) == (True, "", True)
    assert message in last
    assert not list(tmp_path.iterdir())


@pytest.fixture
def fail_with(cli, monkeypatch):
    def run(error):
        def fail(*_):
            raise error

        monkeypatch.setattr("leafzoo.labels.about", fail)
        return cli("about", "apple/scab")

    return run


def test_an_error_of_two_lines_is_two_lines_and_stays_text(fail_with):
    assert fail_with(InputError("no \x1b[2J.\nTry again.")) == (1, "", "Error: no \\x1b[2J.\n  Try again.\n")


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes."),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes."),
        RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        Exception("[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : bad allocation"),
    ],
)
def test_a_lack_of_memory_is_a_message(fail_with, error):
    status, _, err = fail_with(error)
    assert (status, err.startswith("Error: there is not enough memory."), err.count("\n")) == (1, True, 1)


def test_a_bug_keeps_its_traceback(fail_with):
    with pytest.raises(RuntimeError, match="a bug"):
        fail_with(RuntimeError("a bug"))


def test_a_command_that_loaded_triton_ends_without_its_list_of_leaks():
    pytest.importorskip("triton")
    script = f"import sys, torch._dynamo, triton; {command('about', 'apple/scab')}"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""


@pytest.mark.parametrize(
    "line",
    [
        "audit locked/photos",
        "audit ibean --root locked/photos",
        "predict leaf.jpg --model locked",
        "predict leaf.jpg --model locked/model",
        "predict leaf.jpg --model locked/model.onnx",
        "train DRAWINGS --output run --recipe locked/recipe.toml",
        "train DRAWINGS --output run --split locked/split.json",
        "train DRAWINGS --output run --about locked/about.toml",
        "train locked --output run --recipe crops-vit",
        "--import locked/models.py list",
    ],
)
def test_what_lies_in_a_locked_folder_is_not_called_missing(cli, drawings, tmp_path, monkeypatch, line):
    def stat(path, stat=os.stat, **options):  # Root, as in CI, passes every real lock.
        if "locked/" in str(path):
            raise PermissionError(13, "Permission denied", str(path))
        return stat(path, **options)

    (tmp_path / "locked").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "stat", stat)
    status, _, err = cli(*(drawings if word == "DRAWINGS" else word for word in line.split()))
    assert status == 1
    assert "permission denied" in err
