"""A 72-byte signature of a photo that survives resizing, re-saving, flipping and turning.

The photo is squashed to a small gray square and its local contrast is evened out, so that veins and spots
count as much as an outline or a midrib, which different leaves share. The disc inside the square is then
projected on 72 circular waves. Turning the photo by an angle only shifts the phase of a wave with ``m``
spokes by ``m`` times that angle, and flipping it reverses the phase; the amplitudes stay as they are.
Each byte is one wave: four bits of amplitude, then four of phase.

Checkpoints store signatures, so any change to how they are made is a new checkpoint format.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np
from PIL import Image

SIGNATURE_BYTES = 72
MEAN_AMPLITUDE = 8

_SIDE = 48
_SMALLEST_PHOTO = 16
_BLUR_PIXELS = 1.8
_NOISE_LEVELS = 1.0  # Keeps the grain of a plain background from being amplified.
_FAINTEST_PATTERN = 0.4  # Photos give about 1, smooth gradients 0.2.
_ANGLES = 180

# Nine waves at each of eight frequencies, the finest with about thirteen ripples across the photo.
_FREQUENCIES = np.repeat(np.arange(12, 41, 4), 9)
_SPOKES = np.array(
    [
        [1, 2, 3, 4, 5, 6, 7, 8, 9],
        [2, 3, 4, 5, 7, 8, 9, 10, 11],
        [1, 3, 4, 6, 8, 9, 11, 12, 14],
        [2, 4, 6, 8, 9, 11, 13, 15, 17],
        [1, 3, 6, 8, 10, 13, 15, 17, 20],
        [2, 5, 7, 10, 12, 15, 17, 20, 22],
        [1, 4, 7, 10, 13, 16, 19, 22, 25],
        [2, 5, 8, 12, 15, 18, 22, 25, 28],
    ]
).ravel()
_WAVE_OF_BYTE = ((np.arange(256) >> 4) * np.exp(2j * np.pi * (np.arange(256) & 15) / 16)).astype(np.complex64)


def gray_square(image: Image.Image) -> bytes:
    """The small gray square that a signature is made from. It is black if the photo is too small for one."""
    if min(image.size) < _SMALLEST_PHOTO:
        return bytes(_SIDE * _SIDE)
    across, down = (max(1, side // (2 * _SIDE)) for side in image.size)
    gray = image.convert("L")
    if across * down > 1:
        gray = Image.fromarray(_block_means(np.asarray(gray), down, across))
    # Width first. Left to itself, each version of Pillow picks its own order, which rounds differently.
    gray = gray.resize(
        (_SIDE, gray.height), Image.Resampling.BILINEAR, (0, 0, image.width / across, gray.height)
    )
    return gray.resize(
        (_SIDE, _SIDE), Image.Resampling.BILINEAR, (0, 0, _SIDE, image.height / down)
    ).tobytes()


def signatures_of(squares: Iterable[bytes]) -> np.ndarray:
    """One row for each gray square: its signature, or all zeros if it is too plain to be told from others."""
    gray = np.frombuffer(b"".join(squares), np.uint8).reshape(-1, _SIDE, _SIDE).astype(np.float32)
    blur = _blur()
    detail = gray - blur @ gray @ blur.T
    detail /= blur @ np.abs(detail) @ blur.T + _NOISE_LEVELS

    # Unlike "@", vecdot starts no threads inside ours, and rounds a row the same in any batch.
    waves = np.vecdot(detail.reshape(-1, 1, _SIDE * _SIDE), _waves()).view(np.complex64)
    amplitudes = np.sqrt(np.abs(waves))
    mean = amplitudes.mean(axis=1, keepdims=True)
    levels = np.rint(MEAN_AMPLITUDE * amplitudes / np.maximum(mean, _FAINTEST_PATTERN)).clip(max=15)
    phases = np.rint(np.angle(waves) * (8 / np.pi)) % 16
    return ((levels * 16 + phases) * (mean >= _FAINTEST_PATTERN)).astype(np.uint8)


def amplitudes_of(signatures: np.ndarray) -> np.ndarray:
    """The half of each signature that no flip or turn changes."""
    return signatures >> 4


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate two arrays of signatures row by row, at the flip and turn that fit best. 1 is a copy."""
    ours, theirs = _WAVE_OF_BYTE[first], _WAVE_OF_BYTE[second]
    turned, flipped = (
        (product.view(np.float32) @ _turns()).max(axis=1) for product in (ours * theirs.conj(), ours * theirs)
    )
    scale = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return np.maximum(turned, flipped) / np.maximum(scale, 1)


def _block_means(gray: np.ndarray, height: int, width: int) -> np.ndarray:
    """In the 24-bit fixed point of stored fingerprints. Pillow's ``reduce`` rounds otherwise since 13.1."""
    rows, columns = np.arange(0, gray.shape[0], height), np.arange(0, gray.shape[1], width)
    padded = np.zeros((len(rows) * height, len(columns) * width), np.uint8)
    padded[: gray.shape[0], : gray.shape[1]] = gray
    bands = padded.reshape(len(rows), height, -1).sum(axis=1, dtype=np.uint32)
    sums = sum(bands[:, offset::width] for offset in range(width))
    counts = np.outer(np.diff(rows, append=gray.shape[0]), np.diff(columns, append=gray.shape[1]))
    reciprocals = (2**24 / counts.astype(np.float32)).astype(np.int64)
    return ((sums + counts // 2) * reciprocals >> 24).astype(np.uint8)


@cache
def _blur() -> np.ndarray:
    steps = np.arange(_SIDE)
    weights = np.exp(-0.5 * ((steps[:, None] - steps) / _BLUR_PIXELS) ** 2)
    weights[weights < 1e-6] = 0  # Subnormal floats are slow to multiply.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _waves() -> np.ndarray:
    """Bessel waves that fade at the disc's rim: the real and the imaginary part of each, as rows."""
    axis = (2 * np.arange(_SIDE) + 1 - _SIDE) / _SIDE
    points = (axis + 1j * axis[:, None]).ravel()
    radii, ring = np.unique(np.abs(points), return_inverse=True)
    fade = np.sin(np.clip((1 - radii) / 0.15, 0, 1) * np.pi / 2) ** 2
    steps = (np.arange(64) + 0.5) * np.pi / 64
    rows = []
    for spokes, frequency in zip(_SPOKES, _FREQUENCIES, strict=True):
        # Bessel's integral, because importing SciPy takes longer than identifying a small folder.
        bessel = np.cos(spokes * steps - frequency * np.outer(radii, np.sin(steps))).mean(axis=1)
        wave = (fade * bessel)[ring] * np.exp(1j * spokes * np.angle(points))
        wave *= (frequency / 24) ** 0.6 / np.linalg.norm(wave)  # Photos hold less of the finer waves.
        rows += [wave.real, wave.imag]
    return np.array(rows, dtype=np.float32)


@cache
def _turns() -> np.ndarray:
    """Takes the waves' real and imaginary parts to the real part of their sum, at each angle."""
    shifts = np.outer(_SPOKES, np.arange(_ANGLES) * 2 * np.pi / _ANGLES)
    return np.stack([np.cos(shifts), np.sin(shifts)], axis=1).reshape(-1, _ANGLES).astype(np.float32)
