"""Turn any of Pillow's modes into the 8-bit sRGB that a viewer shows."""

import struct
from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

from leafzoo.images.formats import RefusedError

_WHITE = (255, 255, 255)
_PREMULTIPLIED = {"RGBa": "RGBA", "La": "LA"}
# A HEIC file may state its colors by a number of ITU-T H.273, in place of a profile. These are the
# red, green and blue of the wide gamuts, in XYZ under the D50 light that profiles use.
_BT_2020, _DISPLAY_P3 = 9, 12
_PRIMARIES = {
    _BT_2020: ((0.67348, 0.27904, -0.00194), (0.16567, 0.67535, 0.02999), (0.12505, 0.04561, 0.79684)),
    _DISPLAY_P3: ((0.51512, 0.24120, -0.00105), (0.29198, 0.69225, 0.04189), (0.15710, 0.06657, 0.78407)),
}


def to_srgb(image: Image.Image) -> Image.Image:
    """Apply the color profile and lay transparency over white. May return ``image`` itself."""
    profile = image.info.get("icc_profile") or _profile_with(
        image.info.get("nclx_profile", {}).get("color_primaries")
    )
    if image.mode in _PREMULTIPLIED:
        image = image.convert(_PREMULTIPLIED[image.mode])
    elif image.mode == "F" or image.mode.startswith("I"):
        image = _to_8_bits(image)

    is_gray = image.mode in ("1", "L", "LA")
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if is_gray else "RGBA")
        alpha = image.getchannel("A")

    mode = "L" if is_gray else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if isinstance(profile, bytes) and (transform := _transform_to_srgb(profile, mode)):
        image = transform.apply(image)
    elif mode != "RGB":
        image = image.convert("RGB")

    if alpha is None:
        return image
    page = Image.new("RGB", image.size, _WHITE)
    page.paste(image, mask=alpha)
    return page


@lru_cache
def _profile_with(primaries: int | None) -> bytes | None:
    """The sRGB profile with these primaries in place of its own."""
    if primaries not in _PRIMARIES:
        return None
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, color in zip((b"rXYZ", b"gXYZ", b"bXYZ"), _PRIMARIES[primaries], strict=True):
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 65536) for value in color))
    return bytes(profile)


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale deep gray, which ``convert`` would clip to white."""
    values = np.asarray(image)
    low, high = values.min(), values.max()
    # Floating-point files run from 0 to 1, but Pillow's own "F" images from 0 to 255.
    white = 65535 if image.mode != "F" else 1 if high <= 1 else 255
    if not 0 <= low <= high <= white:
        raise RefusedError(f"gray levels run from {low:g} to {high:g}, outside 0 to {white}")
    gray = Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        gray.putalpha(Image.fromarray(values != image.info["transparency"]))
    return gray


@lru_cache(maxsize=32)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile changes nothing, or is damaged or for another mode: viewers ignore those."""
    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # Its one-pixel cache is not safe to share between threads.
        )
    except OSError, ImageCms.PyCMSError:
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """sRGB profiles go by many names, so try the transform on a cube of colors."""
    levels = np.linspace(0, 255, 9).astype(np.uint8)
    cube = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(27, 27, 3)
    converted = np.asarray(transform.apply(Image.fromarray(cube)), dtype=np.int16)
    return bool(np.abs(converted - cube).max() <= 2)
