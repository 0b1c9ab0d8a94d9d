"""Write a site over an earlier one, and over nothing else."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from leafzoo._utils.files import OUTPUT_MARKER, atomic_file, require_replaceable, write_text
from leafzoo.errors import InputError

# The checksums of the files that we wrote.
_RECORD = ".leafzoo-app.json"


def require_writable(folder: Path, names: Iterable[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f'cannot write the app into "{folder}": it is a file, not a folder.')
    ours = _recorded(folder)
    for name in names:
        require_replaceable(folder / name, "app file", lambda path: _checksum(path.read_bytes()) in ours)


def write_site(folder: Path, site: Mapping[str, bytes]) -> None:
    """Write the files in their order, and then remove those that only the earlier site had."""
    require_writable(folder, site)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / OUTPUT_MARKER).touch()
    earlier, new = _recorded(folder), {_checksum(content): name for name, content in site.items()}
    # Until the end both count as ours, so that a build that was cut short can be run again.
    write_text(folder / _RECORD, json.dumps(earlier | new))
    for name, content in site.items():
        with atomic_file(folder / name) as unfinished:
            unfinished.write_bytes(content)
    for path in folder.iterdir():
        is_left = path.name in earlier.values() and path.name not in site and path.is_file()
        if is_left and _checksum(path.read_bytes()) in earlier:
            path.unlink()
    write_text(folder / _RECORD, json.dumps(new))


def _recorded(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _RECORD).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _checksum(content: bytes) -> str:
    """Git may change the line ends of a site that is kept in a repository, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
