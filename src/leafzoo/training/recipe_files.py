"""Find and parse the TOML files of recipes and studies. Listing them needs no torch."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leafzoo._utils.files import StrPath, reachable
from leafzoo.errors import InputError, unknown_name


@dataclass(frozen=True)
class ConfigDir:
    """The shipped files of one kind. Wherever one's name is taken, so is the path of a user's own file."""

    kind: str
    folder: Path

    def names(self) -> list[str]:
        return sorted(file.stem for file in self.folder.glob("*.toml"))

    def path(self, source: StrPath) -> Path:
        if isinstance(source, str) and source in self.names():
            return self.folder / f"{source}.toml"
        path = Path(source).expanduser()
        if reachable(path).is_file():
            return path
        if path.suffix == ".toml":
            raise InputError(f'there is no {self.kind} file "{path}".')
        raise unknown_name(self.kind, os.fspath(source), self.names(), "`leafzoo list` shows all.")

    def read(self, source: StrPath) -> dict[str, Any]:
        path = self.path(source)
        try:
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise InputError(f'the {self.kind} "{path}" is not TOML in UTF-8: {error}.') from error

    def summary(self, name: str) -> str:
        """The comment on the file's first line."""
        return self.path(name).read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")


RECIPES = ConfigDir("recipe", Path(__file__).with_name("recipes"))
STUDIES = ConfigDir("study", Path(__file__).with_name("studies"))


def list_recipes() -> list[str]:
    """The names of the recipes that come with leafzoo."""
    return RECIPES.names()


def list_studies() -> list[str]:
    """The names of the studies' tables that ``compare`` can make."""
    return STUDIES.names()


def parse_assignments(assignments: Iterable[str], *, lists: bool = False) -> dict[str, Any]:
    """``["epochs=3"]`` gives ``{"epochs": 3}``, and with ``lists``, ``["epochs=3,5"]`` gives both values."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f'a setting is written KEY=VALUE, not "{assignment}".')
        value = _parse_value(f"[{text}]" if lists else text)
        values[key.strip()] = (
            list(map(_parse_value, text.split(","))) if lists and isinstance(value, str) else value
        )
    return values


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """``{"augmentation.rotation": 10}`` gives ``{"augmentation": {"rotation": 10}}``."""
    settings: dict[str, Any] = {}
    for key, value in values.items():
        *groups, name = key.split(".")
        table = settings
        for group in groups:
            table = table.setdefault(group, {})
            if not isinstance(table, dict):
                raise InputError(f'"{group}" is set both as a value and as a group of settings.')
        table[name] = value
    return settings


def _parse_value(text: str) -> Any:
    """As in TOML, but a bare word is text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()
