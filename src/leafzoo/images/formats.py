"""Open the supported formats, under our own size limit.

``Image.open`` would try every decoder that Pillow has and refuse a 200-megapixel phone photo, and both
can be changed only for the whole process. So each format's class is called directly. Only for the header of
a very large JPEG is the process's limit raised, because that class checks it too.
"""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import BinaryIO

from PIL import Image, ImageFile

MAX_PIXELS = 250_000_000
"""The largest picture that is read. A 200-megapixel phone photo has 199,756,800 pixels."""

_DECODERS = {
    # An MPO file, as many phones write, is a JPEG with previews after it.
    "JPEG": ("PIL.JpegImagePlugin", "JpegImageFile"),
    "PNG": ("PIL.PngImagePlugin", "PngImageFile"),
    "WebP": ("PIL.WebPImagePlugin", "WebPImageFile"),
    "TIFF": ("PIL.TiffImagePlugin", "TiffImageFile"),
    "BMP": ("PIL.BmpImagePlugin", "BmpImageFile"),
    "AVIF": ("PIL.AvifImagePlugin", "AvifImageFile"),
    "HEIC": ("pillow_heif", "HeifImageFile"),
}
_HEADER_BYTES = 64
_JPEG_SEGMENT = struct.Struct(">HHBHH")  # Marker and length; in a frame header, then depth, height and width.
_JPEG_FRAMES = set(range(0xFFC0, 0xFFD0)) - {0xFFC4, 0xFFC8, 0xFFCC}
_LARGE_JPEG = 89_000_000  # By default, Pillow warns from just above it.
_LIMIT_LOCK = threading.Lock()


class RefusedError(ValueError):
    """A picture that leafzoo does not read. The message is the whole reason."""


def open_picture(file: BinaryIO) -> ImageFile.ImageFile:
    """Read a picture's header, but not yet its pixels. The content decides the format, not the name."""
    name = _format_of(file.read(_HEADER_BYTES))
    file.seek(0)
    module, decoder = _DECODERS[name]
    try:
        plugin = import_module(module)
    except ImportError as error:
        raise RefusedError(f'{name} needs an extra: pip install "leafzoo[heic]"') from error
    with _under_our_limit() if name == "JPEG" and _is_large_jpeg(file) else nullcontext():
        picture: ImageFile.ImageFile = getattr(plugin, decoder)(file)
    check_size(*picture.size)
    return picture


def starts_as_picture(file: BinaryIO) -> bool:
    """Whether a file's first bytes are those of a supported format."""
    try:
        return _format_of(file.read(_HEADER_BYTES)) != "BMP"  # Its two letters start too many texts.
    except RefusedError:
        return False


def check_size(width: int, height: int) -> None:
    """Refuse a picture with no pixels or too many."""
    if width < 1 or height < 1:
        raise RefusedError("the picture has no pixels")
    if width * height > MAX_PIXELS:
        raise RefusedError(f"{width:,} x {height:,} is past the limit of {MAX_PIXELS // 10**6} megapixels")


def _is_large_jpeg(file: BinaryIO) -> bool:
    """Look ahead at the frame header. A file whose segments are irregular is left to Pillow."""
    try:
        file.seek(2)
        while len(segment := file.read(_JPEG_SEGMENT.size)) == _JPEG_SEGMENT.size:
            marker, length, _, height, width = _JPEG_SEGMENT.unpack(segment)
            if marker in _JPEG_FRAMES and width * height > _LARGE_JPEG:
                check_size(width, height)
                return True
            if marker in _JPEG_FRAMES or not 0xFFC0 <= marker <= 0xFFFE:
                break
            file.seek(2 + length - _JPEG_SEGMENT.size, os.SEEK_CUR)
        return False
    finally:
        file.seek(0)


@contextmanager
def _under_our_limit() -> Iterator[None]:
    """Since 13.1, Pillow's JPEG class checks the process's limit itself. Lend it ours for one header."""
    with _LIMIT_LOCK:
        limit = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = limit and max(limit, MAX_PIXELS)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _format_of(header: bytes) -> str:
    if not header:
        raise RefusedError("the file is empty")
    if header.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if header.startswith(b"\x89PNG"):
        return "PNG"
    if header.startswith(b"RIFF") and header[8:12] == b"WEBP":
        return "WebP"
    if header.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    if header.startswith(b"BM"):
        return "BMP"
    if header[4:8] == b"ftyp":
        brands = header[8 : int.from_bytes(header[:4], "big")]
        if b"avif" in brands or b"avis" in brands:
            return "AVIF"
        if any(brand in brands for brand in (b"hei", b"hev", b"mif1", b"msf1")):
            return "HEIC"
    raise RefusedError("not a JPEG, PNG, WebP, TIFF, BMP, AVIF or HEIC picture")
