"""Find and parse recipe files. Listing them needs no torch."""

import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from leafzoo.errors import InputError, unknown_name
from leafzoo.files import StrPath

_SHIPPED = Path(__file__).with_name("recipes")


def list_recipes() -> list[str]:
    """The names of the recipes that come with leafzoo."""
    return sorted(file.stem for file in _SHIPPED.glob("*.toml"))


def recipe_path(source: StrPath) -> Path:
    """The file of a shipped recipe, or the given file."""
    if isinstance(source, str) and source in list_recipes():
        return _SHIPPED / f"{source}.toml"
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.suffix == ".toml":
        raise InputError(f'there is no recipe file "{path}".')
    raise unknown_name("recipe", os.fspath(source), list_recipes(), "`leafzoo list` shows all.")


def read_recipe(source: StrPath) -> dict[str, Any]:
    path = recipe_path(source)
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f'the recipe "{path}" is not TOML in UTF-8: {error}.') from error


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """``["epochs=3", "augmentation.rotation=10"]`` becomes nested settings. A bare word is text."""
    settings: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f'a setting is written KEY=VALUE, not "{assignment}".')
        *groups, name = key.strip().split(".")
        table = settings
        for group in groups:
            table = table.setdefault(group, {})
            if not isinstance(table, dict):
                raise InputError(f'"{group}" is set both as a value and as a group of settings.')
        table[name] = parse_value(text)
    return settings


def parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def recipe_summary(name: str) -> str:
    """The comment on a recipe file's first line."""
    return recipe_path(name).read_text(encoding="utf-8").splitlines()[0].removeprefix("# ")
