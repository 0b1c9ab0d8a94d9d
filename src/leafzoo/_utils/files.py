"""Where leafzoo keeps its cache, how it replaces a file, and which files count as photos."""

import glob
import os
import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path

from platformdirs import user_cache_path

from leafzoo._utils import log
from leafzoo._utils.text import counted
from leafzoo.errors import InputError

StrPath = str | os.PathLike[str]

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".avif", ".heic", ".heif"}
)
# Pictures that are counted but not read: cameras' raw files, and formats that photos seldom have.
UNREAD_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in re.findall(
        r"\w+",
        "3fr arw cr2 cr3 crw dng erf gpr iiq kdc mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f "
        "dib exr gif hdr hif j2k jif jp2 jxl jxr mpo pbm pcx pgm pnm ppm psd tga xcf",
    )
)
WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
TABLE_SUFFIXES = WORKBOOK_SUFFIXES | {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson"}
# Every folder that leafzoo writes into holds this file, so that it is never taken for a class.
OUTPUT_MARKER = ".leafzoo"
_SYSTEM_FOLDERS = frozenset(
    {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
)


def cache_folder() -> Path:
    """The folder for downloads and derived data: ``LEAFZOO_CACHE``, or the platform's cache folder."""
    chosen = os.environ.get("LEAFZOO_CACHE")
    return Path(chosen).expanduser() if chosen else user_cache_path("leafzoo")


def is_main_process() -> bool:
    """Under torchrun or accelerate launch, only this process writes and prints results."""
    return os.environ.get("RANK", "0") == "0"


def reachable(path: Path) -> Path:
    """``path``, unless it lies in a locked folder, where ``exists`` and its kin would call it missing."""
    try:
        path.stat()
    except PermissionError as error:
        raise InputError(f'"{path}" cannot be opened: permission denied.') from error
    except OSError, ValueError:
        pass  # The caller says what is missing.
    return path


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to. It becomes ``path`` on success, and is removed on failure."""
    remove_partial_files(path.parent, path.name)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}-{secrets.token_hex(4)}.partial")
    try:
        yield unfinished
        with unfinished.open("r+b") as written:
            os.fsync(written.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def remove_partial_files(folder: Path, name: str | None = None) -> None:
    """Remove what killed processes left of ``atomic_file``'s work, on the file ``name`` or on any."""
    for leftover in folder.glob(f".{'*' if name is None else glob.escape(name)}.*.partial"):
        import psutil

        process = leftover.suffixes[-2][1:].rpartition("-")[0]
        if not (process.isdecimal() and psutil.pid_exists(int(process))):
            with suppress(OSError):
                leftover.unlink()


def require_replaceable(path: Path, what: str, is_ours: Callable[[Path], bool], suffix: str = "") -> None:
    """The one overwrite guard: refuse to write ``what`` over anything but an earlier one of leafzoo's."""
    if suffix and path.suffix.lower() != suffix:
        raise InputError(f'the name of the {what} must end in "{suffix}", unlike "{path}".')
    if (path.exists() or path.is_symlink()) and not (path.is_file() and is_ours(path)):
        raise InputError(
            f'"{path}" exists and is no {what} of leafzoo\'s, or has been changed, so it was not replaced. '
            "Move it or choose another name."
        )


def starts_with_mark(mark: bytes) -> Callable[[Path], bool]:
    """For ``require_replaceable``: whether ``mark`` is in a file's first 500 bytes."""

    def has_mark(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(500)

    return has_mark


def write_text(path: Path, text: str) -> None:
    """Replace ``path`` with ``text`` in UTF-8, whole or not at all."""
    with atomic_file(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def is_clutter(name: str) -> bool:
    """Whether an operating system or a tool, not a person, made a file or folder of this name."""
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def suffix_of(name: str) -> str:
    """A file name's extension in lower case, with its dot."""
    stem, dot, suffix = name.rpartition(".")
    return dot + suffix.lower() if stem else ""


def is_photo_name(name: str) -> bool:
    """Whether a file of this name should be read as a photo."""
    return not is_clutter(name) and suffix_of(name) in PHOTO_SUFFIXES


def find_photos(folder: Path) -> Iterator[Path]:
    """Yield the photos under ``folder`` in sorted order, and warn of what has to be passed over."""
    unread: Counter[str] = Counter()
    for parent, name in walk_files(folder, lambda path, why: log.warning(f'Skipped "{path}": {why}.')):
        if (suffix := suffix_of(name)) in PHOTO_SUFFIXES:
            yield parent / name
        elif suffix in UNREAD_SUFFIXES:
            unread[suffix] += 1
    if unread:
        log.warning(unread_note(unread))


def unread_note(suffixes: Counter[str]) -> str:
    """Count the pictures of formats that are not read."""
    formats = ", ".join(sorted(suffix[1:].upper() or "no photo's extension" for suffix in suffixes))
    return (
        f"Left out {counted(suffixes.total(), 'file')} of a kind that is not read ({formats}). "
        "Save such photos as .jpg files."
    )


def walk_files(folder: Path, on_error: Callable[[Path, str], None]) -> Iterator[tuple[Path, str]]:
    """Yield each file's folder and name in sorted order, without clutter and leafzoo's own outputs.

    Links are followed, but not their loops. ``on_error`` gets each subfolder or link that cannot be opened.
    """

    def walk(parent: Path, ancestors: frozenset[Path]) -> Iterator[tuple[Path, str]]:
        with os.scandir(parent) as listing:
            entries = {entry.name: entry for entry in listing}
        if parent is not folder and OUTPUT_MARKER in entries:
            return
        for name in sorted(filterfalse(is_clutter, entries)):
            try:
                if not entries[name].is_dir():
                    yield parent, name
                elif (real := (parent / name).resolve()) not in ancestors:
                    yield from walk(parent / name, ancestors | {real})
            except OSError as error:
                on_error(parent / name, (error.strerror or "it cannot be opened").lower())

    try:
        start = Path(os.path.realpath(folder))
        yield from walk(folder, frozenset({start, *start.parents}))
    except PermissionError as error:
        raise InputError(f'"{folder}" cannot be opened: permission denied.') from error
