"""Accept NumPy arrays whose meaning is plain, and refuse the rest."""

import numpy as np
from PIL import Image

from leafzoo.images.formats import RefusedError, check_size


def from_array(array: np.ndarray) -> Image.Image:
    """Wrap height x width (x 1 to 4 channels) of uint8, uint16, bool, or floats from 0 to 1."""
    if array.ndim not in (2, 3) or (array.ndim == 3 and not 1 <= array.shape[2] <= 4):
        channels_first = array.ndim == 3 and array.shape[0] in (1, 3, 4)
        hint = "; put the channels last with array.transpose(1, 2, 0)" if channels_first else ""
        raise RefusedError(f"its shape is {array.shape}, not (height, width) or (height, width, 3){hint}")
    check_size(array.shape[1], array.shape[0])
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    return Image.fromarray(np.ascontiguousarray(_to_uint8(array)))


def _to_uint8(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "b":
        return array * np.uint8(255)
    if array.dtype.kind == "u" and array.itemsize == 2:
        return np.rint(array / np.float32(257)).astype(np.uint8)
    if array.dtype.kind not in "iuf":
        raise RefusedError(f"its dtype is {array.dtype}, not a kind of number")

    white = 1 if array.dtype.kind == "f" else 255
    low, high = array.min(), array.max()
    # Resizing leaves floats a rounding error outside the range.
    if not -1e-3 <= low <= high <= white + 1e-3:
        raise RefusedError(f"{array.dtype} values must run from 0 to {white}, not from {low:g} to {high:g}")
    return np.rint(array.astype(np.float32) * (255 / white)).astype(np.uint8)
