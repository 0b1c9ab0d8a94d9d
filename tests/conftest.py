import os
from pathlib import Path

import pytest
from hypothesis import settings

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
