import io
import struct
import sys
import warnings
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import encoded, saved, texture
from PIL import ExifTags, Image, ImageCms, ImageOps

from leafzoo._utils.parallel import map_in_threads
from leafzoo.errors import InputError, UnreadableImageError
from leafzoo.images import MAX_PIXELS, read_image

SCENE = texture(0, (192, 192)).crop((0, 0, 96, 64))
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "AVIF"]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# sRGB with its red and blue primaries exchanged.
SWAPPED = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


def distance(first, second):
    assert first.size == second.size
    return np.abs(np.asarray(first, dtype=int) - np.asarray(second, dtype=int)).mean()


def oriented(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def reason_for(source):
    with pytest.raises(UnreadableImageError) as raised:
        read_image(source)
    return raised.value.reason


@pytest.mark.parametrize("file_format", FORMATS)
def test_the_content_decides_the_format(tmp_path, file_format):
    path = saved(
        SCENE, tmp_path / "叶 1.JpG", format=file_format, quality=95 if file_format != "TIFF" else None
    )
    for source in (path, str(path), path.read_bytes()):
        image = read_image(source)
        assert image.mode == "RGB"
        assert distance(image, SCENE) < 5


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(file_format, orientation):
    content = encoded(SCENE, file_format, exif=oriented(orientation))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert upright.size == ((96, 64) if orientation < 5 else (64, 96))
    for source in (content, Image.open(io.BytesIO(content)), read_image(content), upright):
        assert distance(read_image(source), upright) == 0


def test_heic_is_read_upright_without_being_registered_with_pillow():
    pillow_heif = pytest.importorskip("pillow_heif")
    file = io.BytesIO()
    pillow_heif.from_pillow(SCENE).save(file, quality=95, exif=oriented(6).tobytes())
    assert distance(read_image(file.getvalue()), SCENE.rotate(-90, expand=True)) < 5
    assert "HEIF" not in Image.OPEN
    assert reason_for(file.getvalue()[:-300])


def test_heic_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "leafzoo[heic]" in reason_for(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")


def test_a_phone_jpeg_with_a_second_picture_gives_the_first():
    content = encoded(SCENE, "MPO", save_all=True, append_images=[texture(1)], quality=95)
    assert Image.open(io.BytesIO(content)).format == "MPO"
    assert distance(read_image(content), SCENE) < 5


def test_damaged_tags_and_profiles_are_ignored():
    content = encoded(SCENE, exif=b"Exif\0\0nonsense", icc_profile=b"nonsense")
    assert distance(read_image(content), SCENE) == 0


@pytest.mark.parametrize(
    ("mode", "file_format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("L", "JPEG"), ("P", "PNG"), ("1", "BMP")]
)
def test_other_modes_keep_their_look(mode, file_format):
    image = SCENE.convert(mode)
    assert distance(read_image(encoded(image, file_format)), image.convert("RGB")) < 5


def test_lab_colors_are_converted():
    assert distance(read_image(encoded(SCENE.convert("LAB"), "TIFF")), SCENE) < 2


@pytest.mark.parametrize(
    ("values", "file_format"),
    [(np.uint16(128 * 257), "PNG"), (np.uint16(128 * 257), "TIFF"), (np.float32(128 / 255), "TIFF")],
)
def test_deep_gray_is_scaled_and_not_clipped(values, file_format):
    content = encoded(Image.fromarray(np.full((4, 4), values)), file_format)
    assert read_image(content).getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(
    ("image", "settings", "expected"),
    [
        (Image.new("RGBA", (4, 4), (255, 0, 0, 128)), {}, (255, 127, 127)),
        (Image.new("LA", (4, 4), (0, 0)), {}, (255, 255, 255)),
        (Image.new("P", (4, 4), (9, 9, 9)), {"transparency": 0}, (255, 255, 255)),
        (Image.new("RGB", (4, 4), (1, 2, 3)), {"transparency": (1, 2, 3)}, (255, 255, 255)),
        (Image.new("I;16", (4, 4), 300), {"transparency": 300}, (255, 255, 255)),
    ],
)
def test_transparency_lies_over_white(image, settings, expected):
    assert read_image(encoded(image, **settings)).getpixel((0, 0)) == expected


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_color_profile_is_applied_once(mode):
    red = Image.new("RGB", (4, 4), (255, 0, 0)).convert(mode)
    image = read_image(encoded(red, icc_profile=SWAPPED))
    assert image.getpixel((0, 0)) == pytest.approx((0, 0, 255), abs=2)
    assert distance(read_image(image), image) == 0


def test_an_srgb_profile_changes_nothing():
    assert distance(read_image(encoded(SCENE, icc_profile=SRGB)), SCENE) == 0


def test_threads_can_share_a_profile():
    files = [encoded(texture(seed, (64, 64)), icc_profile=SWAPPED) for seed in range(8)] * 4
    assert list(map_in_threads(read_image, files, workers=4)) == [read_image(file) for file in files]


def test_a_callers_image_is_left_alone():
    image = Image.open(io.BytesIO(encoded(SCENE, "JPEG", exif=oriented(6), icc_profile=SWAPPED)))
    info = dict(image.info)
    assert read_image(image, at_least=8).size == (64, 96)
    assert (image.size, image.info) == ((96, 64), info)
    plain = SCENE.copy()
    read_image(plain).paste(0, (0, 0, 96, 64))
    assert plain == SCENE


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 100))
def test_a_reduced_jpeg_keeps_the_size_asked_for(width, height, at_least):
    image = read_image(encoded(Image.new("RGB", (width, height)), "JPEG"), at_least=at_least)
    shorter = min(width, height)
    assert min(at_least, shorter) <= min(image.size) <= max(2 * at_least, -(-shorter // 8))


def test_at_least_must_be_positive():
    with pytest.raises(InputError, match="at_least"):
        read_image(SCENE, at_least=0)


@pytest.mark.parametrize(("width", "height"), [(12000, 9000), (16320, 12240)])
def test_a_phones_108_or_200_megapixels_are_read_with_pillows_limit_in_place(width, height):
    content = encoded(Image.new("L", (width, height), 90), "JPEG", exif=oriented(1))
    limit = Image.MAX_IMAGE_PIXELS
    with warnings.catch_warnings(action="error"):
        image = read_image(content, at_least=224)
    assert (image.size, image.getpixel((0, 0))) == ((width // 8, height // 8), (90, 90, 90))
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize(("progressive", "frame"), [(False, b"\xff\xc0"), (True, b"\xff\xc2")])
def test_a_jpeg_past_the_limit_is_refused_by_our_limit(progressive, frame):
    small = encoded(SCENE, "JPEG", progressive=progressive)
    size = small.index(frame) + 5
    assert "250 megapixels" in reason_for(
        small[:size] + struct.pack(">HH", 60_000, 60_000) + small[size + 4 :]
    )


def test_past_the_limit_the_header_is_enough_to_refuse():
    small = encoded(SCENE)
    header = b"IHDR" + struct.pack(">II", 20_000, MAX_PIXELS // 20_000 + 1) + small[24:29]
    assert "250 megapixels" in reason_for(small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:])


def test_each_failure_names_the_file_and_the_cause(tmp_path):
    with pytest.raises(UnreadableImageError, match=r"gone\.jpg.*no such file"):
        read_image(tmp_path / "gone.jpg")
    assert reason_for(tmp_path)
    assert reason_for(b"") == "the file is empty"
    assert reason_for(b"<html>").startswith("not a JPEG")
    assert reason_for(encoded(SCENE, "GIF")).startswith("not a JPEG")
    assert reason_for(encoded(SCENE, "JPEG")[:-400]) == "the file is cut short"
    assert "a path, bytes" in reason_for(7)
    assert "no pixels" in reason_for(Image.new("RGB", (0, 4)))


FILES = {file_format: encoded(SCENE, file_format) for file_format in FORMATS}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("file_format", FORMATS)
@given(share=st.floats(0, 0.95))
def test_a_cut_file_is_refused(file_format, share):
    content = FILES[file_format]
    assert reason_for(content[: int(share * len(content))])


@pytest.mark.parametrize(
    "convert",
    [
        lambda pixels: pixels,
        lambda pixels: pixels.astype(np.int64),
        lambda pixels: pixels.astype(np.uint16) * 257,
        lambda pixels: pixels / 255,
        np.asfortranarray,
        lambda pixels: np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)]),
    ],
)
def test_arrays_give_the_same_picture(convert):
    assert distance(read_image(convert(np.asarray(SCENE))), SCENE) == 0


def test_gray_arrays():
    gray = np.asarray(SCENE.convert("L"))
    assert read_image(gray) == read_image(gray[..., None]) == SCENE.convert("L").convert("RGB")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.zeros((3, 20, 20), np.uint8), "channels last"),
        (np.zeros((2, 20, 20, 3), np.uint8), "shape"),
        (np.zeros((0, 20, 3), np.uint8), "no pixels"),
        (np.full((4, 4, 3), 200.0), "from 0 to 1"),
        (np.full((4, 4, 3), np.nan), "nan"),
        (np.full((4, 4, 3), -1), "from 0 to 255"),
        (np.full((4, 4), "a"), "dtype"),
    ],
)
def test_odd_arrays_are_refused(array, words):
    assert words in reason_for(array)


def test_every_public_format_file_is_read(test_data):
    images = {path.name: read_image(path) for path in (test_data / "formats").glob("*/*.*")}
    assert {image.mode for image in images.values()} == {"RGB"}
    for number in range(2, 9):
        assert distance(images[f"Landscape_{number}.jpg"], images["Landscape_1.jpg"]) < 5
    for name, image in images.items():
        if name.startswith(("tb", "tp1")):  # One picture, made transparent in every way that PNG has.
            assert image.getpixel((0, 0)) == (255, 255, 255), name
        if name.startswith("basi"):  # Interlaced.
            assert image == images[name.replace("basi", "basn")], name
    assert distance(images["hpredict_cmyk.tiff"], images["hpredict.tiff"]) < 1


@pytest.mark.parametrize("settings", [{}, {"restart_marker_rows": 1}, {"subsampling": 0}])
@pytest.mark.parametrize(
    "trailer", [b"", b"\0\0\1\2panorama" + np.random.RandomState(0).bytes(5000)], ids=len
)
def test_a_jpeg_needs_every_row_but_no_end_marker(settings, trailer):
    whole = encoded(texture(0), "JPEG", exif=oriented(6), **settings)
    for at_least in (None, 40):
        assert read_image(whole[:-2] + trailer, at_least=at_least) == read_image(whole, at_least=at_least)
    assert reason_for(whole[:-600]) == "the file is cut short"


def test_a_jpeg_cut_where_a_scan_or_a_restart_ends_is_refused():
    progressive = encoded(texture(0), "JPEG", progressive=True)
    restarting = encoded(texture(0), "JPEG", restart_marker_rows=1)
    assert reason_for(progressive[: progressive.rindex(b"\xff\xda")]) == "the file is cut short"
    assert reason_for(restarting[: restarting.rindex(b"\xff\xd0")]) == "the file is cut short"


@pytest.mark.parametrize(("primaries", "expected"), [(1, (100, 160, 60)), (12, (80, 162, 38))])
def test_heic_colors_that_only_a_number_states_are_converted(primaries, expected):
    pillow_heif = pytest.importorskip("pillow_heif")
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), (100, 160, 60))).save(
        file, quality=-1, chroma=444, color_primaries=primaries, transfer_characteristics=13
    )
    assert read_image(file).getpixel((9, 9)) == pytest.approx(expected, abs=3)


def test_an_open_file_is_one_photo(tmp_path):
    path = saved(SCENE, tmp_path / "leaf.png")
    with path.open("rb") as file:
        assert read_image(file) == read_image(file) == read_image(path)
    with path.open() as file:
        assert '"rb"' in reason_for(file)
