"""Put a leaf that lies on a plain sheet in front of a field, so that the sheet stops being a clue."""

import torch
from torch import Tensor
from torch.nn import functional

from leafzoo.transforms.draws import Draws

_MASK_SIDE = 48
# A field is blurred to this many pixels a side, which leaves none of its own lesions to be seen.
_FIELD_SIDE = 12
# How far a color's shares of red, green and blue may be from the sheet's. Shadows keep those shares.
_SAME_TINT = 0.06
_GRAYEST_LEAF = 0.12


def replace_backdrops(images: Tensor, draw: Draws, probability: float, scenery: Tensor | None) -> Tensor:
    """The backdrops are those of ``scenery``, or of the batch, that have no plain sheet, if there are any."""
    small, is_sheet, has_sheet = _find_sheets(images)
    pool, _, is_lab = (small, is_sheet, has_sheet) if scenery is None else _find_sheets(scenery)
    count = (~is_lab).sum()
    chosen = has_sheet & draw.chance(probability) & (count > 0)
    picks = is_lab.byte().argsort(stable=True)[(draw.between(0, 1) * count).long().clamp(max=len(pool) - 1)]
    # A CPU saves time on the photos that stay as they are, and a GPU by not being asked which they are.
    rows = chosen.nonzero()[:, 0] if images.is_cpu else torch.arange(len(images), device=images.device)
    if not len(rows):
        return images
    blurred = functional.avg_pool2d(pool[picks[rows]], _MASK_SIDE // _FIELD_SIDE)
    kept = _filled(~is_sheet[rows]) | ~chosen[rows, None, None, None]
    backdrop, leaf = (
        functional.interpolate(layer, images.shape[-2:], mode="bilinear")
        for layer in (blurred, kept.to(images.dtype))
    )
    if len(rows) == len(images):
        return torch.lerp(backdrop, images, leaf)
    return images.index_put((rows,), torch.lerp(backdrop, images[rows], leaf))


def _find_sheets(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Small copies, which of their pixels look like a sheet, and which photos have one."""
    # Apple's GPUs pool only by whole factors.
    small = functional.avg_pool2d(functional.interpolate(images, 2 * _MASK_SIDE, mode="bilinear"), 2)
    tints = (small + 0.05) / (small + 0.05).sum(dim=1, keepdim=True)
    sheet_tint = _border(tints).median(dim=2).values
    is_sheet = (tints - sheet_tint[..., None, None]).abs().sum(dim=1, keepdim=True) < _SAME_TINT
    is_gray = (sheet_tint - 1 / 3).abs().sum(dim=1) < _GRAYEST_LEAF
    return small, is_sheet, is_gray & (_border(is_sheet).float().mean(dim=(1, 2)) > 0.75)


def _border(images: Tensor) -> Tensor:
    return torch.cat([images[..., 0, :], images[..., -1, :], images[..., 0], images[..., -1]], dim=-1)


def _filled(leaf: Tensor) -> Tensor:
    """What has leaf on all four sides is leaf too: mildew is as gray as the sheet."""
    sides = [leaf.cumsum(axis) > 0 for axis in (2, 3)]
    sides += [leaf.flip(axis).cumsum(axis).flip(axis) > 0 for axis in (2, 3)]
    return torch.stack(sides).all(dim=0)
