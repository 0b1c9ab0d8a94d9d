"""Read a photo as a viewer shows it, or say why it cannot be read."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO, TextIOBase
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from leafzoo.errors import InputError, UnreadableImageError
from leafzoo.images.arrays import from_array
from leafzoo.images.color import to_srgb
from leafzoo.images.formats import RefusedError, check_size, open_picture

ImageSource = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray

# Within the rows, 0xFF is followed only by a zero or a restart marker.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_JPEG_LOOKAHEAD = bytes(8)  # libjpeg reads this far past the last row.

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(source: ImageSource, *, at_least: int | None = None) -> Image.Image:
    """Read a path, an open file, its bytes, a PIL image or an array as a new upright sRGB image.

    Transparency is laid over white. With ``at_least``, a large JPEG is decoded at a half, a quarter or an
    eighth of its size, as long as both sides keep that many pixels.

    Raises:
        UnreadableImageError: The photo is missing, empty, damaged, too large or in another format.
    """
    if at_least is not None and at_least < 1:
        raise InputError(f"at_least must be 1 or more, not {at_least}")
    if isinstance(source, str | os.PathLike):
        with reading(os.fspath(source)), open(source, "rb") as file:  # noqa: PTH123
            return decode(file, at_least)[0]
    if isinstance(source, bytes | bytearray | memoryview):
        with reading("<bytes>"):
            return decode(BytesIO(source), at_least)[0]
    if isinstance(source, Image.Image):
        with reading(getattr(source, "filename", "") or "<image>"):
            check_size(*source.size)
            copy = source.copy()
            return _as_shown(copy, _exif_of(copy))
    if isinstance(source, np.ndarray):
        with reading("<array>"):
            return to_srgb(from_array(source))
    if hasattr(source, "read"):
        with reading(str(getattr(source, "name", "<file>"))):
            return decode(_rewound(source), at_least)[0]
    raise UnreadableImageError(
        f"<{type(source).__name__}>", "a photo is a path, bytes, an open file, a PIL image or a NumPy array"
    )


def _rewound(file: BinaryIO) -> BinaryIO:
    """All of a caller's file, as Pillow reads it: a buffer that was just written stands at its end."""
    if isinstance(file, TextIOBase):
        raise RefusedError('the file is open as text; open it with "rb"')
    with suppress(AttributeError, OSError):  # A pipe or a download cannot go back.
        file.seek(0)
    return BytesIO(file.read())


def decode(file: BinaryIO, at_least: int | None) -> tuple[Image.Image, Image.Exif]:
    """Decode an open file to its picture and its EXIF tags. Call it inside `reading`."""
    picture: Image.Image | None
    try:
        picture = open_picture(file)
    except SyntaxError:  # Pillow's word for a header that it cannot use.
        from leafzoo.images.cmyk_tiff import read_cmyk_with_alpha

        if (picture := read_cmyk_with_alpha(file)) is None:
            raise
    if picture.format == "JPEG":
        picture = _load_jpeg(picture, file, at_least)
    picture.load()
    exif = _exif_of(picture)
    return _as_shown(picture, exif), exif


def _load_jpeg(picture: Image.Image, file: BinaryIO, at_least: int | None) -> Image.Image:
    """Decode a JPEG, also if it has every row but no end marker, as Samsung's panoramas do."""

    def loaded(jpeg: Image.Image) -> Image.Image:
        if at_least:
            jpeg.draft(None, (at_least, at_least))
        jpeg.load()
        return jpeg

    rows_start = file.tell()
    try:
        return loaded(picture)
    except OSError:
        file.seek(0)
        content = file.read()
        marker = _JPEG_MARKER.search(content, rows_start)
        # Given an end marker, libjpeg would paint missing rows gray. Given none, it fails if it lacks any.
        with suppress(OSError):
            return loaded(open_picture(BytesIO(content[: marker and marker.start()] + _JPEG_LOOKAHEAD)))
        raise


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn any failure inside into an `UnreadableImageError`; decoders raise every kind of exception."""
    try:
        yield
    except Exception as error:
        raise UnreadableImageError(name, _reason(error)) from error


def _reason(error: Exception) -> str:
    if isinstance(error, RefusedError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, Image.DecompressionBombError):
        return "it is past Pillow's size limit for this format"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror[0].lower() + error.strerror[1:]
    if "truncated" in str(error).lower():
        return "the file is cut short"
    return f"the picture is damaged ({str(error).strip() or type(error).__name__})"


def _exif_of(image: Image.Image) -> Image.Exif:
    try:
        exif = image.getexif()
        exif.get(ExifTags.Base.Orientation)  # Tags are parsed on first use.
    except Exception:  # A viewer shows a photo whose tags are damaged.
        return Image.Exif()
    return exif


def _as_shown(image: Image.Image, exif: Image.Exif) -> Image.Image:
    # A plain image on the same pixels, because a decoder's object holds on to its file and its tags.
    image = to_srgb(image._new(image.im))
    if (turn := _TO_UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(turn)
    # Without its tags and profile, the result can be read again and stay the same.
    image.info = {}
    return image
