"""The rows of a comparison: named recipes, from a study's file, a list of models or a grid."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from leafzoo._utils.files import StrPath
from leafzoo._utils.settings import Settings, within
from leafzoo.errors import InputError, unknown_name
from leafzoo.training.build.starting_point import shareable_name
from leafzoo.training.recipe import Recipe
from leafzoo.training.recipe_files import STUDIES, nested


@dataclass(frozen=True)
class Variant:
    """One row. ``published`` is what its study reports."""

    name: str
    recipe: Recipe
    published: str = ""


@dataclass(frozen=True)
class Study(Settings):
    """A study's file: its rows, and how its table is made.

    Attributes:
        rows: Tables of ``recipe``, and optionally ``name``, ``published`` and ``settings``.
        joins: The recipe under which another model joins.
    """

    rows: list[dict[str, Any]] = field(default_factory=list)
    joins: str | None = None
    folds: int | None = within(None, 2)
    metric: str = "macro_f1"
    focus: str | None = None

    @classmethod
    def load(cls, source: StrPath | None) -> Study:
        return cls() if source is None else cls().updated(STUDIES.read(source))


def plan_variants(
    study: Study,
    recipes: Sequence[Recipe | StrPath],
    models: Sequence[str],
    grid: Mapping[str, Sequence[Any]],
    only: Sequence[str],
    settings: Mapping[str, Any],
) -> list[Variant]:
    """The study's rows and the recipes, or each model under each recipe; all crossed with the grid."""
    variants = [_row_of_study(row) for row in study.rows]
    for name in only:
        if name not in [variant.name for variant in variants]:
            raise unknown_name("row of the study", name, [variant.name for variant in variants])
    variants = [variant for variant in variants if not only or variant.name in only]

    bases = [_row_of_recipe(recipe) for recipe in recipes]
    if models:
        bases = bases or [_row_of_recipe(study.joins or Recipe())]
        variants += [_with_model(base, model, several=len(bases) > 1) for base in bases for model in models]
    else:
        variants += bases
    variants = [
        replace(variant, recipe=variant.recipe.updated(settings))
        for variant in variants or [Variant("", Recipe())]
    ]

    if not all(isinstance(values, list | tuple) and values for values in grid.values()):
        raise InputError("each setting of a grid needs a list of values.")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    variants = [_at_point(variant, point) for variant in variants for point in points]
    names = [variant.name for variant in variants]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f'two rows would be called "{repeated[0]}". Give each model, recipe and value once.')
    return variants


def _row_of_study(row: dict[str, Any]) -> Variant:
    if "recipe" not in row or not set(row) <= {"recipe", "name", "published", "settings"}:
        raise InputError(
            f"a study's row has a recipe, and may have a name, published and settings, unlike {row}."
        )
    variant = _row_of_recipe(row["recipe"])
    return Variant(
        str(row.get("name", variant.name)),
        variant.recipe.updated(row.get("settings", {})),
        str(row.get("published", "")),
    )


def _row_of_recipe(recipe: Recipe | StrPath) -> Variant:
    if isinstance(recipe, Recipe):
        return Variant(shareable_name(recipe.model), recipe)
    return Variant(Path(os.fspath(recipe)).name.removesuffix(".toml"), Recipe.load(recipe))


def _with_model(base: Variant, model: str, *, several: bool) -> Variant:
    if not isinstance(model, str):
        raise InputError(
            f"models are compared by name, so register the {type(model).__name__} with @register_model."
        )
    recipe = (
        base.recipe
        if model == base.recipe.model
        else replace(base.recipe, model=model, model_args={}, pretrained=None)
    )
    return Variant(f"{shareable_name(model)} {base.name if several else ''}".strip(), recipe)


def _at_point(variant: Variant, point: dict[str, Any]) -> Variant:
    words = [
        f"{key}={value if isinstance(value, str) else json.dumps(value, default=repr)}"
        for key, value in point.items()
    ]
    name = " ".join([variant.name, *words]).strip() or shareable_name(variant.recipe.model)
    return Variant(name, variant.recipe.updated(nested(point)), "" if point else variant.published)
