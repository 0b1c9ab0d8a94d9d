import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from photo_files import photo_bytes, write
from pictures import saved, texture
from PIL import Image

from leafzoo.datasets import Photo, PhotoTable, SeenPhotos
from leafzoo.datasets.duplicates.signature import gray_square, similarity
from leafzoo.errors import CheckpointError


def table_of(paths, groups=None):
    rows = zip(paths, groups or [None] * len(paths), strict=True)
    return PhotoTable.from_photos("test", Path(), [Photo(path, "rust", group) for path, group in rows])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seen")
    paths = [saved(texture(seed), folder / f"secret {seed}.png") for seed in range(8)]
    return table_of(paths, [f"secret leaf {seed}" for seed in range(8)]).readable()


def test_each_photo_is_flagged_in_the_first_way_that_applies(photos, tmp_path):
    rows = {
        write(tmp_path / "broken.jpg", b"no photo"): "secret leaf 0",
        write(tmp_path / "renamed.png", photos.paths[0].read_bytes()): "secret leaf 0",
        saved(texture(1), tmp_path / "same pixels.bmp"): None,
        saved(texture(2).rotate(100).resize((120, 120)), tmp_path / "turned.jpg"): "secret leaf 2",
        saved(texture(20), tmp_path / "same leaf.jpg"): "secret leaf 3",
        saved(texture(21), tmp_path / "new.jpg"): "another leaf",
    }
    overlap = SeenPhotos.of(photos).overlap(table_of(list(rows), list(rows.values())))
    assert np.flatnonzero(overlap.identical).tolist() == [1, 2]
    assert np.flatnonzero(overlap.near_copy).tolist() == [3]
    assert np.flatnonzero(overlap.same_group).tolist() == [4]
    assert overlap.any.tolist() == [False, True, True, True, True, False]


def test_a_burst_is_a_group(tmp_path):
    seconds = [0, 2, 4, 600]
    table = table_of([write(tmp_path / f"{s}.jpg", photo_bytes(s, camera="Acme", second=s)) for s in seconds])
    seen = SeenPhotos.of(table.readable().take([0, 1]))
    assert seen.overlap(table).same_group.tolist() == [False, False, True, False]


def test_a_plain_picture_is_no_near_copy_of_another(tmp_path):
    table = table_of(
        [saved(Image.new("RGB", (40, 40), name), tmp_path / f"{name}.png") for name in ("red", "tan")]
    )
    assert SeenPhotos.of(table.take([0])).overlap(table).any.tolist() == [True, False]


def test_empty_records_and_tables(photos):
    assert len(SeenPhotos()) == 0
    assert SeenPhotos.from_arrays(SeenPhotos().to_arrays()) == SeenPhotos.of() == SeenPhotos()
    assert SeenPhotos().overlap(photos).any.tolist() == [False] * len(photos)
    assert SeenPhotos.of(photos).overlap(photos.take([])).any.tolist() == []


@given(first=st.lists(st.integers(0, 7)), second=st.lists(st.integers(0, 7)))
def test_joined_and_stored_records_know_exactly_their_photos(photos, first, second):
    joined = SeenPhotos.of(photos.take(first)) | SeenPhotos.of(photos.take(second))
    restored = SeenPhotos.from_arrays(safetensors.numpy.load(safetensors.numpy.save(joined.to_arrays())))
    assert restored == joined == SeenPhotos.of(photos.take(second), photos.take(first))
    assert len(restored) == len({*first, *second})
    assert set(np.flatnonzero(restored.overlap(photos).any)) == {*first, *second}


def test_the_record_is_small_and_holds_no_name(photos):
    stored = b"".join(array.tobytes() for array in SeenPhotos.of(photos).to_arrays().values())
    assert len(stored) <= 100 * len(photos)
    assert b"secret" not in stored


@pytest.mark.parametrize(
    "damage", [None, np.zeros((2, 7), np.uint8), np.zeros((2, 8)), np.zeros(8, np.uint8)]
)
def test_a_damaged_record_is_refused(damage):
    with pytest.raises(CheckpointError, match="pixels"):
        SeenPhotos.from_arrays(SeenPhotos().to_arrays() | {"pixels": damage})


def test_the_stored_format_has_not_changed(tmp_path):
    """Published checkpoints hold these values. If this fails, they no longer know their own photos."""
    table = table_of([saved(texture(0, (400, 300)), tmp_path / "a.bmp")], ["leaf"])
    arrays = SeenPhotos.of(table).to_arrays()
    signature = np.frombuffer(bytes.fromhex(PINNED_SIGNATURE), np.uint8)[None]
    # Another processor may round a wave the other way.
    assert np.count_nonzero(arrays["signatures"] != signature) <= 2
    assert similarity(arrays.pop("signatures"), signature) > 0.99
    assert {kind: array.tobytes().hex() for kind, array in arrays.items()} == PINNED_HASHES


def test_the_gray_square_is_that_of_released_checkpoints_at_any_shape():
    """The stored hash of the pixels covers it, so one level of rounding changes that hash."""
    random = np.random.RandomState(0)
    shapes = [
        (16, 16),
        (48, 200),
        (200, 48),
        (95, 97),
        (128, 171),
        (171, 128),
        (301, 1003),
        (1003, 301),
        (400, 17),
    ]
    pictures = [Image.fromarray(random.randint(0, 256, (*shape, 3), dtype=np.uint8)) for shape in shapes]
    assert zlib.crc32(b"".join(map(gray_square, pictures))) == 1271285399


PINNED_SIGNATURE = (
    "676e795e8ba77285559498507065bc9340589db3a36950e198ab9e433bc57b928bcb5289"
    "8c74af52a8b8b968b670bd77d6a8a374a579459260bb997a53807d9c883b9da2808e7899"
)
PINNED_HASHES = {"files": "abf06ccb79b67a01", "pixels": "78c31a31df51d7e0", "groups": "9f91161f43433e49"}
