import os
import subprocess
import sys

import pytest

from leafzoo._utils.cache import Cache, SealedFiles, code_version
from leafzoo._utils.files import atomic_file
from leafzoo._utils.row_store import RowStore


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFZOO_CACHE", str(tmp_path))
    return tmp_path


def filled(numbers, kind="features", inputs="a", computed=None):
    def compute(indices):
        if computed is not None:
            computed.extend(numbers[index] for index in indices)
        return (bytes([numbers[index]]) * 980 for index in indices)

    store = RowStore(Cache(kind, inputs), [bytes([number]) * 16 for number in numbers], 980)
    store.fill(compute, "")
    return store


def values(store, count):
    return [None if (row := store.get(index)) is None else row[-1] for index in range(count)]


def test_only_new_rows_are_computed_and_other_inputs_share_none():
    computed = []
    filled([1, 2, 2])
    assert values(filled([3, 2, 0, 1], computed=computed), 4) == [3, 2, 0, 1]
    assert computed == [3, 0]
    filled([1], inputs="b", computed=computed)
    assert computed == [3, 0, 1]


def test_a_damaged_row_is_missing_and_is_stored_again_by_the_next_run(folder):
    filled([1, 2])
    (shard,) = folder.rglob("*.rows")
    shard.write_bytes(shard.read_bytes()[:-1] + b"\7")
    assert values(filled([1, 2]), 2) == [1, None]
    assert values(filled([1, 2]), 2) == [1, 2]


def test_pixels_and_features_share_one_limit_and_rows_in_use_stay(folder, monkeypatch):
    monkeypatch.setenv("LEAFZOO_PIXEL_CACHE_GB", "0.000005")
    pixels = filled([1, 2, 3], "pixels")
    assert values(filled([4, 5, 6]), 3) == [4, 5, None]
    del pixels
    assert values(filled([4, 5, 6]), 3) == [4, 5, 6]
    assert not list(folder.glob("pixels/*.rows"))


def test_many_small_fills_leave_few_files(folder):
    for number in range(80):
        filled([number])
    computed = []
    assert values(filled(list(range(80)), computed=computed), 80) == list(range(80))
    assert not computed
    assert len(list(folder.rglob("*.rows"))) < 35


def test_the_code_version_covers_files_and_packages():
    assert len({code_version(*parts) for parts in (["images"], ["images/io.py"], ["images", "labels"])}) == 3


def test_what_a_killed_writer_left_goes_with_the_next_write_but_a_live_ones_stays(folder):
    script = "import os, pathlib, sys; from leafzoo._utils.files import atomic_file\n"
    script += "with atomic_file(pathlib.Path(sys.argv[1])) as file: file.touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, folder / "a[1].onnx"], check=True)
    assert len(os.listdir(folder)) == 1  # noqa: PTH208
    with atomic_file(folder / "a[1].onnx") as first:
        first.write_text("first")
        with atomic_file(folder / "a[1].onnx") as second:
            second.write_text("second")
    assert [path.read_text() for path in folder.iterdir()] == ["first"]


def test_whoever_waited_for_the_lock_does_not_write_again():
    files, writers = SealedFiles(Cache("exports", "a"), "graph"), []

    def write(writer):
        writers.append(writer)
        files.paths[0].write_text(writer)

    assert not files.are_whole()
    assert files.fill(10, lambda: write("first"))
    assert files.fill(10, lambda: write("second"))
    assert (writers, files.are_whole()) == (["first"], True)


def test_files_whose_writer_was_interrupted_are_not_whole():
    files = SealedFiles(Cache("exports", "a"), "graph")

    def write():
        files.paths[0].write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        files.fill(10, write)
    assert not files.are_whole()
