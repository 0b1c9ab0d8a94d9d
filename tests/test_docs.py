"""The examples, and the Python in the README and the guides, run as they are written."""

import inspect
import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer

import leafzoo
from leafzoo.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = [
    "audit",
    "checkpoints",
    "compare",
    "evaluate",
    "extend",
    "labels",
    "models",
    "own-loop",
    "predict",
    "reports",
    "serve",
    "splits",
]


@pytest.fixture
def desk(drawings, tmp_path, monkeypatch):
    """A working folder with the files that the docs speak of."""
    for drawn, label in (("healthy", "maize/healthy"), ("rust", "cashew/red_rust")):
        shutil.copytree(drawings / "drawing" / drawn, tmp_path / "my-photos" / label)
    shutil.copy(drawings / "drawing/rust/0-000.png", tmp_path / "leaf.jpg")
    monkeypatch.chdir(tmp_path)


def save_toml(text):
    """A TOML block whose first line names a file is saved as that file."""
    for name, content in re.findall(r"```toml\n# (\S+\.toml)\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content, encoding="utf-8")


def run_page(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    save_toml(text)
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": "__main__"})


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{guide}.md" for guide in GUIDES)])
def test_a_pages_python_runs(desk, page):
    run_page(page)


def test_the_default_training_runs_as_its_page_shows(desk, hub_is_reachable):
    run_page("docs/train.md")
    assert leafzoo.load_pretrained("runs/mine").labels == ("cashew/red_rust", "maize/healthy")


def test_the_pages_toml_is_what_leafzoo_reads(desk):
    for page in ("extend", "labels"):
        save_toml((ROOT / f"docs/{page}.md").read_text(encoding="utf-8"))
    assert list(leafzoo.Recipe.load("mixed.toml").data.sources) == ["my-field", "plantvillage"]
    entries = leafzoo.labels.read_descriptions("about.toml", ["maize/common_rust"])
    assert leafzoo.about("maize/common_rust", entries).kind == "champignon"


def test_the_pages_show_only_commands_and_options_that_exist():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    lines = re.findall(r"^ *(?:\$ )?leafzoo (.*)", "\n".join(text.split("```")[1::2]), re.MULTILINE)
    assert len(lines) > 30
    root = typer.main.get_command(app)
    for line in lines:
        command, words = root, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= options, line


def test_the_api_reference_has_every_public_name():
    documented = re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE)
    for package in (leafzoo, leafzoo.web):
        for thing in filter(callable, (getattr(package, name) for name in package.__all__)):
            assert {thing.__module__, f"{thing.__module__}.{thing.__name__}"} & set(documented), thing


def test_every_public_function_and_method_has_a_signature():
    """An annotation that only type checkers can resolve would raise here, and in mock.create_autospec."""
    for thing in filter(callable, (getattr(leafzoo, name) for name in leafzoo.__all__)):
        methods = inspect.getmembers(thing, inspect.isfunction) if inspect.isclass(thing) else [("", thing)]
        for _, function in methods:
            assert isinstance(inspect.signature(function), inspect.Signature)


def test_the_readmes_links_lead_somewhere():
    """mkdocs checks those of the other pages."""
    for file, anchor in re.findall(r"\]\(([^)#:]+)#?([^)]*)\)", PAGES[0].read_text(encoding="utf-8")):
        assert (ROOT / file).is_file()
        if anchor:
            heading = f"## {anchor.replace('-', ' ')}\n"
            assert heading in (ROOT / file).read_text(encoding="utf-8").lower()


def test_the_examples_run_and_agree_with_leafzoo(desk, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    assert sum(int(line.split()[0]) for line in run("diagnose_folder.py", "my-photos").splitlines()) == 40
    assert "macro-F1" in run("fine_tune.py", "my-photos", "run", "weed_cnn")
    found = leafzoo.load_pretrained("run").predict("leaf.jpg")
    label, confidence = run("predict_onnx.py", "run/model.onnx", "leaf.jpg").split()
    assert (label, float(confidence[:-1])) == (found.label, pytest.approx(100 * found.confidence, abs=0.1))


def test_the_notebook_runs_from_top_to_bottom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "examples/tour.ipynb").read_bytes())["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            exec("".join(cell["source"]), names)
    assert names["result"].accuracy > 0.6
    assert names["exported"].predict(names["photo"]).best == names["model"].predict(names["photo"]).best


def test_the_docs_tables_are_the_zoos_own_figures(cli):
    overview, *details = cli("zoo", "tables")[1].strip().split("\n\n")
    assert overview in (ROOT / "README.md").read_text(encoding="utf-8")
    for table in details:
        assert table in (ROOT / "docs/zoo.md").read_text(encoding="utf-8")
