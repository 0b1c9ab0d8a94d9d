import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:  # Workers that each take every core slow each other down.
    os.environ["OMP_NUM_THREADS"] = "1"
# Some machines say "never" with a huge timeout, which overflows epoll in the Hub's client.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 3600:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "3600"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAFZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def test_data():
    """The folder that holds `sample/` (real photos) and `formats/` (image format test files)."""
    folder = os.environ.get("LEAFZOO_TEST_DATA")
    if not folder:
        pytest.skip("needs real photos: set LEAFZOO_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def sample(test_data):
    return test_data / "sample"


@pytest.fixture(scope="session")
def drawings(tmp_path_factory):
    """A folder of 20 drawn leaves in each of three classes. Copy it before you change it."""
    from leafzoo.datasets.drawings import draw_dataset

    return draw_dataset(tmp_path_factory.mktemp("data") / "drawings", per_class=20)


@pytest.fixture(scope="session")
def new_drawings(tmp_path_factory):
    """Other leaves of the same classes, which no model is trained on."""
    from leafzoo.datasets.drawings import draw_dataset

    return draw_dataset(tmp_path_factory.mktemp("data") / "new", per_class=15, seed=1)


@pytest.fixture(scope="session")
def split(drawings):
    import leafzoo

    return leafzoo.load_dataset(drawings).split()


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory, split, private_cache):
    """A finished run of a tiny network that tells the drawings apart. Copy it before you change it."""
    from tiny import tiny_trainer

    folder = tmp_path_factory.mktemp("runs") / "tiny"
    tiny_trainer(epochs=25, output=folder).fit(split)
    return folder


@pytest.fixture
def model(run_folder):
    import leafzoo

    return leafzoo.load_pretrained(run_folder)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process, and give its status, stdout and stderr."""
    from leafzoo.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["leafzoo", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    from browser import chromium, has_chromium

    if not has_chromium():
        pytest.skip("needs chromium and chromedriver on PATH")
    with chromium() as chrome:
        yield chrome


@pytest.fixture
def hub(run_folder, tmp_path, monkeypatch):
    """Point every Hub call at a loopback stand-in, and give the list of the changes made there."""
    from huggingface_hub import constants
    from stand_in_hub import stand_in_hub

    with stand_in_hub({"me/tiny": run_folder, "me/empty": tmp_path}, tmp_path / "pushed") as (
        address,
        changes,
    ):
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", "stand-in")
        yield changes


@pytest.fixture(scope="session")
def hub_is_reachable():
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("timm/mobilenetv4_conv_small.e2400_r224_in1k", "model.safetensors")
    except Exception as error:
        pytest.skip(f"the Hugging Face Hub is out of reach ({type(error).__name__})")
