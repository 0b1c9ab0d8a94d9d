"""Everything that decides which model a run gives, as one typed, serializable object."""

import json
import os
from collections.abc import Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self

from leafzoo._utils.files import StrPath
from leafzoo._utils.settings import Settings, within
from leafzoo.datasets.selection import Selection
from leafzoo.errors import InputError, unknown_name
from leafzoo.training.recipe_files import RECIPES
from leafzoo.training.settings import (
    AUTO,
    InputSettings,
    LoopSettings,
    LossSettings,
    ModelSettings,
    TeacherSettings,
)
from leafzoo.transforms.augmentation import Augmentation

FINE_TUNED = "mobilenetv4_conv_small"
# What a probe applies. Any other setting, given with no model, asks for fine-tuning.
PROBE_SETTINGS = ("model", "seed", "data", "precision", "weights_dtype")


@dataclass(frozen=True)
class Recipe(TeacherSettings, LossSettings, LoopSettings, InputSettings, ModelSettings):
    """The settings of a run: those of its groups, and these. An unknown key or impossible value is refused.

    Attributes:
        precision: ``"auto"`` is mixed precision on GPUs with tensor cores. On a CPU with AVX-512 BF16 it
            is bfloat16 for probes, and for training on photos of 96 px or more. Elsewhere it is ``"fp32"``.
        seed: Seeds the split, the new weights, the order, augmentation and dropout.
        data: Which photos ``Trainer.run`` takes from a dataset, and how it splits them.
    """

    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    seed: int = within(0, 0, 2**32 - 1)
    data: Selection = field(default_factory=Selection)

    def __post_init__(self) -> None:
        super().__post_init__()
        defaults = {f.name: f.default_factory() if f.default is MISSING else f.default for f in fields(self)}  # type: ignore[operator]
        if self.model == AUTO and _asks_to_fine_tune(
            {k: v for k, v in vars(self).items() if v != defaults[k]}
        ):
            object.__setattr__(self, "model", FINE_TUNED)
        if self.views and (self.trainable == "all" or self.early_size):
            raise InputError(
                'views reuses frozen layers\' output, so it needs trainable="head" or a number of blocks, '
                "and no early_size."
            )
        if self.trains_only_head and (self.early_size or self.adapter_rank):
            name = "early_size" if self.early_size else "adapter_rank"
            raise InputError(f'{name} needs a backbone that trains, which trainable="head" freezes.')
        try:
            json.dumps(self.model_args)
        except TypeError as error:
            raise InputError(
                f"model_args must be plain values, which a checkpoint can store: {error}."
            ) from error

    def group[Group: Settings](self, kind: type[Group]) -> Group:
        """Only the settings of one group, such as ``LoopSettings``."""
        return kind(**{setting.name: getattr(self, setting.name) for setting in fields(kind)})

    @property
    def loss_settings(self) -> LossSettings:
        """With the default of ``class_weight_power`` settled, which depends on the sampler."""
        power = self.class_weight_power
        if power is None:
            power = 0.0 if self.sampler != "shuffle" or self.logit_adjustment or self.domain_prior else 0.5
        return replace(self.group(LossSettings), class_weight_power=power)

    def changed(self, *names: str) -> list[str]:
        """Those of these settings that do not have their default value."""
        default = Recipe()
        return [name for name in names if getattr(self, name) != getattr(default, name)]

    @classmethod
    def load(cls, source: StrPath) -> Self:
        """Read a shipped recipe by name, or a TOML file.

        ``extends = "name"`` starts from a shipped recipe. An ``[augmentation]`` table lists all that is on.
        """
        settings = RECIPES.read(source)
        parent = settings.pop("extends", None)
        if parent is not None and parent not in RECIPES.names():
            raise unknown_name("shipped recipe", str(parent), RECIPES.names())
        base = cls() if parent is None else cls.load(parent)
        return (replace(base, augmentation=Augmentation()) if "augmentation" in settings else base).updated(
            settings
        )

    def updated(self, changes: Mapping[str, Any]) -> Self:
        if "augmentation" in changes and changes["augmentation"] in (None, False, "none"):
            changes = {"aliasing": 0.0, **changes, "augmentation": Augmentation()}
        if self.model == AUTO and self.trainable != "probe" and _asks_to_fine_tune(changes):
            changes = {
                "model": FINE_TUNED,
                **changes,
            }  # Also for a default value, so that a grid has one model.
        paths = {key: os.fspath(value) for key, value in changes.items() if isinstance(value, os.PathLike)}
        return super().updated({**changes, **paths})

    def to_dict(self) -> dict[str, Any]:
        """Plain values, from which ``Recipe().updated(...)`` makes this recipe again."""
        return json.loads(json.dumps(asdict(self)))


def _asks_to_fine_tune(changes: Mapping[str, Any]) -> bool:
    return changes.get("trainable") != "probe" and not changes.keys() <= set(PROBE_SETTINGS)
