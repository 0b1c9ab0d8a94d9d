"""Fetch checkpoints from the Hugging Face Hub, with its standard cache, token and offline mode."""

import json
import re
from contextlib import suppress
from pathlib import Path

from huggingface_hub import errors, hf_hub_download

from leafzoo.checkpoints.folder import ARRAYS, CONFIG, WEIGHTS
from leafzoo.errors import DownloadError, InputError, first_line


def fetch_checkpoint(address: str) -> Path:
    """Download ``owner/name`` or ``owner/name@revision``, and return its folder in the Hub's cache."""
    parts = re.fullmatch(r"([\w.-]+/[\w.-]+)(?:@(.+))?", address)
    if not parts:
        raise InputError(f'a Hub model is written "hf-hub:owner/name@revision", not "hf-hub:{address}".')
    repository, revision = parts.groups()
    config = _download(repository, CONFIG, revision)
    files = [WEIGHTS]
    with suppress(
        ValueError, TypeError
    ):  # Opening the checkpoint names what is wrong with its configuration.
        files += [ARRAYS] if "leafzoo" in json.loads(config.read_bytes()) else []
    for file in files:
        # The folder is named after the commit, so all files come from one commit even if the branch moves.
        _download(repository, file, config.parent.name)
    return config.parent


def _download(repository: str, file: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(repository, file, revision=revision, library_name="leafzoo"))
    except errors.HFValidationError as error:
        raise InputError(f'"{repository}" is no valid name for a Hub repository.') from error
    except errors.RepositoryNotFoundError as error:
        raise DownloadError(
            f'the Hub has no repository "{repository}" that you may read. If it is private: `hf auth login`.'
        ) from error
    except errors.RevisionNotFoundError as error:
        raise DownloadError(f'the Hub repository "{repository}" has no revision "{revision}".') from error
    except errors.LocalEntryNotFoundError as error:
        raise DownloadError(
            f'{file} of "{repository}" is not cached, and the Hub is out of reach or refused the request.'
        ) from error
    except errors.EntryNotFoundError as error:
        raise DownloadError(
            f'the Hub repository "{repository}" is no checkpoint: it has no {file}.'
        ) from error
    except Exception as error:  # The transport's own errors differ between releases of huggingface-hub.
        raise DownloadError(f'cannot download {file} of "{repository}": {first_line(error)}') from error
