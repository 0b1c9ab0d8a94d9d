"""One way in for every kind of data: a published dataset, a folder, an archive, a table or a Hub Dataset."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from leafzoo._utils import log
from leafzoo._utils.files import TABLE_SUFFIXES, StrPath, reachable
from leafzoo.datasets.download.archives import archive_stem, is_archive, unpacked
from leafzoo.datasets.published.loading import load_published
from leafzoo.datasets.published.recognize import with_known_groups
from leafzoo.datasets.readers.columns import checked_roles
from leafzoo.datasets.readers.hugging_face import is_hugging_face, read_hugging_face
from leafzoo.datasets.readers.layout import read_folder, read_table
from leafzoo.datasets.readers.names import part_of
from leafzoo.datasets.registry import list_datasets
from leafzoo.datasets.table import PhotoTable
from leafzoo.errors import InputError, unknown_name


def load_dataset(
    name_or_path: StrPath | Any,
    root: StrPath | None = None,
    *,
    columns: Mapping[str, str | None] | None = None,
    download: bool = False,
    **options: Any,
) -> PhotoTable:
    """List the photos of a published dataset or of your own data. No photo is decoded.

    Args:
        name_or_path: A name from ``list_datasets()``; a folder or an archive; a table of photos and labels
            (CSV, workbook, JSON or list); or a Hugging Face ``Dataset`` or ``DatasetDict``. Write
            ``./tomato`` for a folder that has a dataset's name.
        root: For a name, your copy of the dataset, as a folder or an archive; by default, the downloaded
            one. For a table, the folder or archive that holds its photos; by default, the table's folder.
        columns: A table's heading for any of ``"path"``, ``"label"``, ``"crop"``, ``"group"`` and
            ``"split"``. ``""`` means no column, and ``"folders"`` takes the label or crop from the folders.
        download: Fetch what is missing of a published dataset. Nothing is ever fetched without this.
        **options: The dataset's own, such as ``classes="study"`` for ``ccmt``.
    """
    given = checked_roles(columns)
    folder = None if root is None else _absolute(root)
    if isinstance(name_or_path, str) and name_or_path.lower() in list_datasets():
        if given:
            raise InputError(
                f"columns is a setting of your own data, and {name_or_path} is a published dataset."
            )
        return load_published(name_or_path, folder, download, options)
    is_dataset = is_hugging_face(name_or_path)
    if not is_dataset:
        _require_path(name_or_path)
    if download or options:
        setting = next(iter(options), "download")
        raise InputError(f"{setting} is a setting of published datasets, and this is your own data.")
    if folder is not None and not (reachable(folder).is_dir() or is_archive(folder)):
        raise InputError(f'there is no folder at "{root}".')
    if is_dataset:
        table = read_hugging_face(name_or_path, folder, given)
    else:
        table = _read_path(_absolute(name_or_path), folder, given)
    log.info(table.layout)
    return with_known_groups(table)


def as_table(data: Any) -> PhotoTable | None:
    """The table for a photo table, a Hugging Face Dataset, or a ``Subset`` of either. Otherwise None."""
    if isinstance(data, PhotoTable):
        return data
    if is_hugging_face(data):
        return load_dataset(data)
    if not (hasattr(data, "dataset") and hasattr(data, "indices")):
        return None
    if is_hugging_face(data.dataset):  # Its table lacks the unlabeled rows, so positions differ.
        return load_dataset(data.dataset.select(data.indices))
    whole = as_table(data.dataset)
    return None if whole is None else whole.take(np.asarray(data.indices))


def _require_path(typed: Any) -> None:
    if not isinstance(typed, str | os.PathLike):
        raise InputError(f"expected a name, a path or a Hugging Face Dataset, not {type(typed).__name__}.")
    if not os.fspath(typed) or not reachable(_absolute(typed)).exists():
        if isinstance(typed, str) and len(Path(typed).parts) <= 1 and not Path(typed).suffix:
            raise unknown_name("dataset or folder", typed, list_datasets(), "`leafzoo list` shows all.")
        raise InputError(f'there is no folder or file at "{typed}".')


def _read_path(path: Path, root: Path | None, given: Mapping[str, str]) -> PhotoTable:
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return read_table(path, unpacked(root) if root and is_archive(root) else root, given)
    if root is not None:
        raise InputError(f'a root goes with a dataset\'s name or a table, and "{path}" is neither.')
    if is_archive(path):
        return read_folder(_top_folder(unpacked(path)), archive_stem(path), given)
    if not path.is_dir():
        raise InputError(
            f'"{path}" is not a folder, a zip or tar archive, or a table. Unpack other archives, and '
            'save a spreadsheet as .xlsx or "CSV UTF-8".'
        )
    return read_folder(path, path.name, given)


def _top_folder(folder: Path) -> Path:
    """The folder that an archive was made of, if it holds just one."""
    only, *others = list(folder.iterdir()) or [folder]
    return only if only.is_dir() and not others and not part_of(only.name) else folder


def _absolute(path: StrPath) -> Path:
    # Not resolved, so that a linked folder keeps the name that the user gave it.
    return Path(os.path.normpath(Path(path).expanduser().absolute()))
