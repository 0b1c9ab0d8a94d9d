"""Small, distinct photos for tests of tables, splits and downloads."""

import io
import zipfile
import zlib
from datetime import datetime, timedelta

import numpy as np
from PIL import ExifTags, Image


def photo_bytes(key, *, camera=None, second=0):
    """A JPEG that depends on `key` alone. With `camera`, it was taken `second` seconds after noon."""
    noise = np.random.default_rng(zlib.crc32(str(key).encode())).integers(0, 256, (12, 12, 3), dtype=np.uint8)
    exif = Image.Exif()
    if camera:
        exif[ExifTags.Base.Model] = camera
        taken = datetime(2024, 5, 1, 12) + timedelta(seconds=second)
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
    file = io.BytesIO()
    Image.fromarray(noise).resize((64, 64), Image.Resampling.BICUBIC).save(
        file, "JPEG", quality=90, exif=exif
    )
    return file.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_photos(root, *names):
    for name in names:
        write(root / name, photo_bytes(name))
    return root


def write_classes(root, counts):
    """Fill each folder in `counts` with that many photos."""
    return write_photos(
        root, *(f"{folder}/{i}.jpg" for folder, count in counts.items() for i in range(count))
    )


def zip_bytes(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def says(holder, words):
    """Whether a table's or a split's notes have these words."""
    return any(words in note for note in holder.notes)
