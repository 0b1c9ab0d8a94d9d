"""Turn what a user calls a model into a verified checkpoint."""

import os
from pathlib import Path

from leafzoo._utils.files import StrPath, reachable
from leafzoo.checkpoints.folder import Checkpoint, open_checkpoint
from leafzoo.errors import InputError, unknown_name
from leafzoo.zoo.catalog import ZOO
from leafzoo.zoo.files import open_zoo_model

HUB_PREFIX = "hf-hub:"


def find_checkpoint(source: StrPath) -> Checkpoint:
    """Open a zoo name, a folder or ``hf-hub:owner/name@revision``.

    A zoo name wins over a folder of that name, which is written ``./name``.
    """
    name = os.fspath(source)
    if isinstance(source, str) and name in ZOO:
        return open_zoo_model(ZOO[name])
    if name.startswith(HUB_PREFIX):
        from leafzoo.checkpoints.hub import fetch_checkpoint

        return open_checkpoint(fetch_checkpoint(name.removeprefix(HUB_PREFIX)), name)
    folder = Path(name).expanduser()
    if reachable(folder).is_dir():
        return open_checkpoint(folder, name)
    if folder.exists():
        raise InputError(
            f'"{name}" is a file. A checkpoint is a folder, which holds config.json and the weights.'
        )
    if not isinstance(source, str) or "/" in name or os.sep in name:
        raise InputError(
            f'there is no checkpoint folder "{name}". A Hub model is written "hf-hub:owner/name".'
        )
    raise unknown_name("pretrained model", name, ZOO, "`leafzoo list` shows all.")
